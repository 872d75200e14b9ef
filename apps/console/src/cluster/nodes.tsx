import type { ReactNode } from 'react';
import { timeOfStep, type Explanation, type NodeClaim, type NodeLoad } from '@ebbtide/sdk/browser';
import { bytes, counted, number } from '../format';
import { Badge, Card } from '../parts/layout';
import { Empty, Message } from '../parts/notice';

const cores = (millis: number): string => number(millis / 1_000);

interface Props {
  loads: NodeLoad[] | undefined;
  nodeClaims: NodeClaim[];
  explanation: Explanation | undefined;
}

export function Nodes({ loads, nodeClaims, explanation }: Props): ReactNode {
  const next =
    explanation?.hibernation?.state === 'hibernating'
      ? 'The cluster is hibernating, so its pods get none until it is woken.'
      : 'One will be when a pod needs it.';
  return (
    <Card title="Nodes">
      {!loads?.length && (
        <Empty>{loads ? `No node is rented. ${next}` : "The cluster's nodes can't be read just now."}</Empty>
      )}
      <div className="nodes">
        {loads?.map((load) => (
          <Node
            key={load.node}
            load={load}
            nodeClaim={nodeClaims.find(({ metadata }) => metadata.name === load.node)}
            why={explanation?.nodes.find(({ node }) => node === load.node)}
          />
        ))}
      </div>
    </Card>
  );
}

interface NodeProps {
  load: NodeLoad;
  nodeClaim?: NodeClaim;
  why?: Explanation['nodes'][number];
}

function Node({ load, nodeClaim, why }: NodeProps): ReactNode {
  const { node, allocatable, requested, pods, morePods } = load;
  const isReady = nodeClaim && timeOfStep(nodeClaim.status, 'ready') !== undefined;
  const state = nodeClaim?.status.phase === 'Draining' ? 'Draining' : isReady ? 'Ready' : 'Starting';
  return (
    <article>
      <div className="bar">
        <h3>{node}</h3>
        <Badge tone={state === 'Ready' ? 'good' : 'busy'}>{state}</Badge>
      </div>
      {nodeClaim && (
        <small>
          {nodeClaim.spec.shape.name}, at {number(nodeClaim.spec.shape.pricePerHour)} an hour
        </small>
      )}
      <UsageMeter name="CPU" used={requested.cpu} of={allocatable.cpu} show={cores} />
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
