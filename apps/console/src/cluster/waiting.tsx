import type { ReactNode } from 'react';
import type { Explanation } from '@ebbtide/sdk/browser';
import { counted } from '../format';
import { Card } from '../parts/layout';
import { Message, Notice } from '../parts/notice';

const REASONS_SHOWN = 8;

export function Waiting({ explanation, error }: { explanation?: Explanation; error?: string }): ReactNode {
  const { pods = [], notRunning = [], blocked = [], obstacles = [] } = explanation ?? {};
  const { morePods = 0, moreNotRunning = 0, moreBlocked = 0 } = explanation ?? {};
  const entries = [
    ...pods.map(({ pod, reason, next }) => ({ name: pod, why: `${reason} ${next}` })),
    ...blocked.map(({ object, reason, next = '' }) => ({ name: object, why: `${reason} ${next}` })),
    ...notRunning.map(({ pod, state, reason }) => ({ name: pod, why: `${state}: ${reason}` })),
  ];
  if (entries.length + obstacles.length === 0 && !error) return null;
  const alike = [...Map.groupBy(entries, ({ why }) => why)];
  const hidden = alike.slice(REASONS_SHOWN).flatMap(([, group]) => group).length;
  const leftOut = hidden + morePods + moreNotRunning + moreBlocked;
  return (
    <Card title="Why pods wait">
      {[...obstacles, ...(error ? [error] : [])].map((text) => (
        <Notice key={text} tone="warn">
          {text}
        </Notice>
      ))}
      <ul className="reasons">
        {alike.slice(0, REASONS_SHOWN).map(([why, [first, ...rest]]) => (
          <li key={why}>
            <strong>{first?.name}</strong>
            {rest.length > 0 && ` and ${counted(rest.length, 'other')}`}
            <span className="line muted">
              <Message>{why}</Message>
            </span>
          </li>
        ))}
        {leftOut > 0 && (
          <li className="muted">
            <Message>{`The list leaves out ${counted(leftOut, 'other')}.${hidden > 0 ? ' `ebb explain` has more reasons.' : ''}`}</Message>
          </li>
        )}
      </ul>
    </Card>
  );
}
