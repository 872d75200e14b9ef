import { DaemonSets, isNodeReady, Nodes, Pods } from '@ebbtide/controller-kit';
import type { Tenant } from '@ebbtide/hosting';
import type { ClusterState, HeldNode } from '@ebbtide/planner';
import {
  expiryOf,
  isLive,
  parseDuration,
  type Cluster,
  type Kind,
  type KubeObject,
  type NodeClaim,
} from '@ebbtide/sdk';
import type { Node } from 'kubernetes-types/core/v1';
import type { ScalerSettings } from './settings';

export const WATCHED_KINDS: Kind<KubeObject>[] = [Pods, Nodes, DaemonSets];

/** What every kubelet gives its Node. The node bundle is built for the architecture that the services run on. */
const COMMON_LABELS = {
  'kubernetes.io/os': 'linux',
  'kubernetes.io/arch': process.arch === 'x64' ? 'amd64' : process.arch,
};

/** The planner's view of a cluster, from the watched copies. */
export function clusterState(
  settings: ScalerSettings,
  { spec: { scaling } }: Cluster,
  claims: NodeClaim[],
  tenant: Tenant,
): Omit<ClusterState, 'idleSince'> {
  const live = claims.filter(isLive).sort((a, b) => a.spec.sequence - b.spec.sequence);
  return {
    pods: tenant.watch(Pods).list(),
    daemons: tenant
      .watch(DaemonSets)
      .list()
      .flatMap(({ spec }) => spec?.template.spec ?? []),
    nodes: live.map((claim) => heldNode(claim, tenant.watch(Nodes).get(claim.metadata.name))),
    shapes: settings.shapes,
    commonLabels: COMMON_LABELS,
    holdMs: parseDuration(scaling?.hold ?? '') ?? settings.scaleHoldMs,
    maxNodes: scaling?.maxNodes ?? settings.scaleMaxNodes,
  };
}

function heldNode(claim: NodeClaim, node: Node | undefined): HeldNode {
  const { metadata, spec, status } = claim;
  return {
    name: metadata.name,
    shape: spec.shape,
    state: status.phase === 'Draining' ? 'draining' : isNodeReady(node) ? 'ready' : 'coming',
    cordoned: node?.spec?.unschedulable,
    labels: node?.metadata?.labels,
    expiry: expiryOf(claim),
    replaces: spec.replaces,
    keptUntil: status.kept && Date.parse(status.kept.until),
  };
}
