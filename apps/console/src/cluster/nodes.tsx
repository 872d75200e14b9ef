import type { ReactNode } from 'react';
import { timeOfStep, type Explanation, type NodeClaim, type NodeLoad } from '@ebbtide/sdk/browser';
import { bytes, counted, number } from '../format';
import { Badge, Card } from '../parts/layout';
import { Empty, Message } from '../parts/notice';

interface Props {
  loads: NodeLoad[] | undefined;
  claims: NodeClaim[];
  explanation: Explanation | undefined;
}

export function Nodes({ loads, claims, explanation }: Props): ReactNode {
  return (
    <Card title="Nodes">
      {!loads?.length && (
        <Empty>
          {loads
            ? 'No node is rented. One will be when a pod needs it.'
            : "The cluster's nodes can't be read just now."}
        </Empty>
      )}
      <div className="nodes">
        {loads?.map((load) => (
          <Node
            key={load.node}
            load={load}
            claim={claims.find(({ metadata }) => metadata.name === load.node)}
            why={explanation?.nodes.find(({ node }) => node === load.node)}
          />
        ))}
      </div>
    </Card>
  );
}

function Node({
  load,
  claim,
  why,
}: {
  load: NodeLoad;
  claim?: NodeClaim;
  why?: Explanation['nodes'][number];
}): ReactNode {
  const { node, allocatable, requested, pods, morePods } = load;
  const isReady = claim && timeOfStep(claim.status, 'ready') !== undefined;
  const state = claim?.status.phase === 'Draining' ? 'Draining' : isReady ? 'Ready' : 'Starting';
  return (
    <article>
      <div className="bar">
        <h3>{node}</h3>
        <Badge tone={state === 'Ready' ? 'good' : 'busy'}>{state}</Badge>
      </div>
      {claim && (
        <small>
          {claim.spec.shape.name}, at {number(claim.spec.shape.pricePerHour)} an hour
        </small>
      )}
      <UsageMeter
        name="CPU"
        used={requested.cpu}
        of={allocatable.cpu}
        show={(millis) => number(millis / 1_000)}
      />
      <UsageMeter name="Memory" used={requested.memory} of={allocatable.memory} show={bytes} />
      <ul className="pods" aria-label={`Pods on ${node}`}>
        {pods.map(({ pod, phase, cpu, memory }) => (
          <li
            key={pod}
            className={phase === 'Running' ? undefined : 'starting'}
            title={`${counted(cpu / 1_000, 'core')}, ${bytes(memory)}`}
          >
            {pod.replace(/^default\//, '')}
            {phase !== 'Running' && ` (${phase})`}
          </li>
        ))}
        {morePods && <li>and {morePods} more</li>}
      </ul>
      {why && (
        <small>
          <Message>{`${why.reason} ${why.next ?? ''}`}</Message>
        </small>
      )}
    </article>
  );
}

function UsageMeter({
  name,
  used,
  of,
  show,
}: {
  name: string;
  used: number;
  of: number;
  show: (value: number) => string;
}): ReactNode {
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
