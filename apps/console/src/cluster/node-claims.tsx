import { useState, type ReactNode } from 'react';
import { timeOfStep, waitingFor, type ClaimPhase, type NodeClaim, type Step } from '@ebbtide/sdk/browser';
import { clock, span } from '../format';
import { Badge, type Tone } from '../parts/layout';
import { Empty, Message } from '../parts/notice';

const STEPS: Record<Step['step'], string> = {
  rfp: 'Asked',
  bid: 'Bid',
  accept: 'Accepted',
  receipt: 'Receipt',
  joined: 'Joined',
  ready: 'Ready',
};
const TONES: Record<ClaimPhase, Tone> = {
  Pending: 'busy',
  Running: 'good',
  Draining: 'busy',
  Released: 'calm',
  Declined: 'bad',
  Failed: 'bad',
  Lost: 'bad',
};
const SHOWN = 5;

export function NodeClaims({ nodeClaims }: { nodeClaims: NodeClaim[] }): ReactNode {
  const [limit, setLimit] = useState(SHOWN);
  if (nodeClaims.length === 0) return <Empty>This cluster has not requested a node yet.</Empty>;
  return (
    <>
      <ul className="claims">
        {nodeClaims
          .toReversed()
          .slice(0, limit)
          .map((nodeClaim) => (
            <NodeClaimItem key={nodeClaim.metadata.uid} {...nodeClaim} />
          ))}
      </ul>
      {nodeClaims.length > limit && (
        <button type="button" className="plain" onClick={() => setLimit(limit + 4 * SHOWN)}>
          Show older NodeClaims
        </button>
      )}
    </>
  );
}

function NodeClaimItem({ metadata, spec, status }: NodeClaim): ReactNode {
  const names = Object.keys(STEPS) as Step['step'][];
  const times = names.map((name) => timeOfStep(status, name));
  const { passedOver = [], agentLog, agentFailure } = status;
  const details = [
    ...passedOver.map(({ bidder, reason }) => `Passed over ${bidder}: ${reason}`),
    ...(agentLog?.lines ?? []),
    ...(agentFailure ? [`The agent last failed at ${agentFailure.at}: ${agentFailure.message}`] : []),
  ];
  return (
    <li>
      <div className="titled">
        <strong>{metadata.name}</strong>
        <Badge tone={TONES[status.phase]}>{status.phase}</Badge>
        <small>
          {spec.shape.name}
          {status.bidder && `, from ${status.bidder}`}
        </small>
      </div>
      <ol className="steps">
        {names.map((name, index) => {
          const [at, before] = [times[index], times.slice(0, index).findLast((time) => time !== undefined)];
          return (
            <li key={name} className={at === undefined ? undefined : 'taken'}>
              {STEPS[name]}
              <small className="line">
                {at === undefined ? '–' : before === undefined ? clock(at) : `+${span(at - before)}`}
              </small>
            </li>
          );
        })}
      </ol>
      <small>
        <Message>{status.message ?? waitingFor({ spec, status }) ?? spec.reason}</Message>
      </small>
      {details.length > 0 && (
        <details>
          <summary>Messages from bidders and the guest</summary>
          <pre>{details.join('\n')}</pre>
        </details>
      )}
    </li>
  );
}
