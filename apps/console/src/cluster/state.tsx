import type { ReactNode } from 'react';
import { isDeleting, isHibernating, type Cluster } from '@ebbtide/sdk/browser';
import { Badge, type Tone } from '../parts/layout';

function stateOf(cluster: Cluster): [name: string, tone: Tone] {
  const { phase, reason } = cluster.status;
  if (isDeleting(cluster) || phase === 'Draining') return ['Deleting', 'busy'];
  if (reason === 'off') return ['Off', 'calm'];
  if (!cluster.spec.running) return ['Switching off', 'busy'];
  if (isHibernating(cluster) && (!reason || reason === 'asleep')) return ['Hibernating', 'calm'];
  if (cluster.status.hibernation && (!reason || reason === 'asleep')) return ['Waking', 'busy'];
  if (reason === 'asleep') return ['Asleep', 'calm'];
  if (reason) return [reason === 'quota' ? 'Over quota' : 'Failing', 'bad'];
  return phase === 'Ready' ? ['Awake', 'good'] : ['Starting', 'busy'];
}

export function State({ of }: { of: Cluster }): ReactNode {
  const [name, tone] = stateOf(of);
  return <Badge tone={tone}>{name}</Badge>;
}

export function addressOf({ metadata, spec }: Cluster, me: string): string {
  return spec.account === me ? metadata.name : `${metadata.name}@${spec.account}`;
}
