import { memo, type ReactNode } from 'react';
import { formatAge, isLive, type Explanation, type NodeClaim, type NodeLoad } from '@ebbtide/sdk/browser';
import { bytes, counted, number } from '../format';
import { Badge, Card, type Tone } from '../parts/layout';
import { Empty, Message } from '../parts/notice';
import { useNow } from '../query';
import { shortName, TONES } from './run-state';
import type { ReadTide } from './series';

type Why = Explanation['nodes'][number];

const NODE_TONES: Record<NonNullable<NodeLoad['state']>, Tone> = {
  Starting: 'busy',
  Ready: 'good',
  NotReady: 'bad',
  Cordoned: 'calm',
  Draining: 'busy',
};

const cores = (millis: number): string => number(millis / 1_000);

interface Props {
  tide: ReadTide;
  nodeClaims: NodeClaim[];
  explanation: Explanation | undefined;
}

export function Nodes({ tide: { nodes: loads, skewMs }, nodeClaims, explanation }: Props): ReactNode {
  const next =
    explanation?.hibernation?.state === 'hibernating'
      ? 'The cluster is hibernating, so its pods get none until it is woken.'
      : explanation?.pods.length
        ? ''
        : 'One will be when a pod needs it.';
  // A waking cluster rents its nodes before its control plane can list them.
  const leftOut = nodeClaims.filter(isLive).length - (loads?.length ?? 0);
  const isKnown = loads && leftOut <= 0;
  return (
    <Card title="Nodes">
      {!loads?.length && (
        <Empty>
          {isKnown ? `No node is rented. ${next}` : "The cluster's nodes can't be read just now."}
        </Empty>
      )}
      <div className="nodes">
        {loads?.map((load) => (
          <Node
            key={load.node}
            load={load}
            nodeClaim={nodeClaims.find(({ metadata }) => metadata.name === load.node)}
            why={explanation?.nodes.find(({ node }) => node === load.node)}
            skewMs={skewMs}
          />
        ))}
      </div>
      {!!loads?.length && leftOut > 0 && (
        <small>
          <Message>{`The list leaves out ${counted(leftOut, 'node')}, which \`ebb nodes\` shows.`}</Message>
        </small>
      )}
    </Card>
  );
}

interface NodeProps {
  load: NodeLoad;
  nodeClaim?: NodeClaim;
  why?: Why;
  skewMs: number;
}

function Node({ load, nodeClaim, why, skewMs }: NodeProps): ReactNode {
  const { node, state, allocatable, requested, pods, morePods } = load;
  return (
    <article>
      <div className="bar">
        <h3>{node}</h3>
        {state && <Badge tone={NODE_TONES[state]}>{state}</Badge>}
      </div>
      {nodeClaim && (
        <small>
          {nodeClaim.spec.shape.name}, at {number(nodeClaim.spec.shape.pricePerHour)} an hour
        </small>
      )}
      <UsageMeter name="CPU" used={requested.cpu} of={allocatable.cpu} show={cores} />
      <UsageMeter name="Memory" used={requested.memory} of={allocatable.memory} show={bytes} />
      <ul className="pods" aria-label={`Pods on ${node}`}>
        {pods.map((each) => (
          <Pod key={each.pod} {...each} />
        ))}
        {morePods && <li>and {morePods} more</li>}
      </ul>
      {why && <Outlook why={why} skewMs={skewMs} />}
    </article>
  );
}

/** Each read of a large cluster has thousands of pods, of which few have changed. */
const Pod = memo(function Pod({
  pod,
  phase,
  health,
  state = phase,
  reason,
  cpu,
  memory,
}: NodeLoad['pods'][number]): ReactNode {
  const isWell = health === 'running';
  return (
    <li
      className={isWell ? undefined : health && TONES[health] === 'bad' ? 'failing' : 'starting'}
      title={`${counted(cpu / 1_000, 'core')}, ${bytes(memory)}`}
    >
      {shortName(pod)}
      {!isWell && ` (${state})`}
      {reason && <small className="line">{reason}</small>}
    </li>
  );
});

/** Why the node stays, and what happens to it when. */
function Outlook({ why, skewMs }: { why: Why; skewMs: number }): ReactNode {
  const { reason, next, at, hint, releaseAt, replaceAt } = why;
  const now = useNow(1_000) + skewMs;
  const when = (time: string): string =>
    Date.parse(time) - now >= 1_000 ? `in ${formatAge(Date.parse(time) - now)}` : 'shortly';
  const end = releaseAt ?? replaceAt;
  const step = next && (!at ? next : at !== end && `Next, ${when(at)}: ${next}`);
  return (
    <>
      {end && (
        <strong className="due">
          {releaseAt ? 'Released' : 'Replaced'} {when(end)}
        </strong>
      )}
      <small>
        <Message>{[reason, step, hint].filter(Boolean).join(' ')}</Message>
      </small>
    </>
  );
}

interface MeterProps {
  name: string;
  used: number;
  of: number;
  show: (value: number) => string;
}

function UsageMeter({ name, used, of, show }: MeterProps): ReactNode {
  return (
    <label className="fullness">
      <span>{name}</span>
      <span className="muted">
        {show(used)} of {show(of)}
      </span>
      <meter value={used} max={of} />
    </label>
  );
}
