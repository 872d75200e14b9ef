import * as z from 'zod';
import { DURATION_MAX_LENGTH, DURATION_PATTERN } from '../duration';
import {
  ESO_MODES,
  MAX_GRANTS,
  MAX_KEPT_BACKUPS,
  MAX_OPERATOR_KINDS,
  MAX_WAKES_KEPT,
  MAX_WAKES_PER_DAY,
  OPERATOR_KIND_PATTERN,
  ROLES,
} from '../constants';
import { MAX_NODES_LIMIT } from '../names';
import {
  clusterRef,
  did,
  duration,
  flag,
  id,
  immutable,
  keyedBy,
  minor,
  name,
  network,
  quantity,
  time,
} from './fields';
import type { Resource } from './kind';
import { workloadList } from './workloads';

const grant = z.object({
  name,
  id: id.describe("Random, so that reusing a revoked grant's name does not revive its tokens."),
  role: z.enum(ROLES),
  expiresAt: time.optional().describe('After this time, the grant counts as revoked.'),
  account: did.optional().describe('The account with which this grant shares the cluster.'),
});

const durationOrNever = z
  .string()
  .max(DURATION_MAX_LENGTH)
  .regex(new RegExp(`^never$|${DURATION_PATTERN}`));

export const clusterSpec = z.object({
  id: id.meta(immutable).describe('A random id, used in the etcd prefix and the token issuer.'),
  account: did.meta(immutable).describe("The DID of the owner. Nodes are rented in this account's name."),
  store: z.string().max(2_048).meta(immutable).describe('The etcd that holds this cluster.'),
  running: z
    .boolean()
    .describe('If false, all nodes are released and the control plane stops. Data is kept.'),
  suspended: flag('True while the owner is suspended. The cluster is then off, regardless of `running`.'),
  version: minor.optional().describe('The desired Kubernetes minor version. Raising it starts an upgrade.'),
  network: network
    .meta(immutable)
    .optional()
    .describe(
      "The cluster's IPv4 ranges. Without it, they are 10.128.0.0/12, 10.96.0.0/16 and 10.127.0.0/16.",
    ),
  sleepAfter: durationOrNever
    .optional()
    .describe('How long the cluster has no nodes, pending pods or requests before it sleeps, or `never`.'),
  idleAfter: durationOrNever
    .optional()
    .describe('How long the cluster is unused before it hibernates. The default is `never`.'),
  maxWakesPerDay: z
    .int()
    .min(0)
    .max(MAX_WAKES_PER_DAY)
    .optional()
    .describe('How often traffic may wake the cluster from hibernation in one UTC day.'),
  caGeneration: z.int().min(0).optional().describe("Raising it rotates the cluster's CA."),
  restoring: flag('While true, a backup is being loaded, and nothing starts.'),
  backups: z
    .object({ every: duration.optional(), keep: z.int().min(1).max(MAX_KEPT_BACKUPS).optional() })
    .optional()
    .describe('How often the installation stores a backup, and how many it keeps.'),
  externalSecrets: z
    .enum(ESO_MODES)
    .optional()
    .describe(
      'Whether the External Secrets Operator runs beside the control plane. With `auto`, it starts when the first secret is stored.',
    ),
  keepLogs: flag("Unless false, each container's last output is kept after its node is released."),
  ttl: duration.optional().describe('The time to live that was last requested. `expiresAt` follows from it.'),
  expiresAt: time.optional().describe('When the cluster is deleted.'),
  protected: flag('While true, the cluster and its account cannot be deleted. It excludes a TTL.'),
  storageLimit: quantity.optional().describe("The operator's override of the limit on its etcd usage."),
  scaling: z
    .object({
      hold: duration.optional().describe('How long an empty node is kept before it is released.'),
      nodeLifetime: duration.optional().describe('How long a node is rented for, before it is replaced.'),
      maxNodes: z.int().min(1).max(MAX_NODES_LIMIT).optional(),
      maxPricePerHour: z
        .number()
        .min(0)
        .optional()
        .describe("The limit on its nodes' total hourly price, in the unit of the shapes' prices."),
      spare: z
        .object({ cpu: quantity.optional(), memory: quantity.optional() })
        .optional()
        .describe('Capacity that is kept free on Ready nodes.'),
      operatorKinds: z
        .array(z.string().max(253).regex(OPERATOR_KIND_PATTERN))
        .max(MAX_OPERATOR_KINDS)
        .optional()
        .describe(
          'Custom resource kinds, as plural.group. While an object of one of them is waiting to be reconciled, nodes are also rented for pods annotated `ebbtide.dev/not-demand`.',
        ),
    })
    .optional(),
  grants: z.array(grant).max(MAX_GRANTS).meta(keyedBy('name')).describe('The identities that have access.'),
});

const condition = z.object({
  type: z.string(),
  status: z.enum(['True', 'False', 'Unknown']),
  reason: z.string(),
  message: z.string(),
  observedGeneration: z.int().optional(),
  lastTransitionTime: time,
});

const pendingWork = z.object({
  pods: z.array(
    z.object({
      pod: z.string(),
      cause: z.enum(['HasRoom', 'NodeComing', 'Renting', 'Limited', 'NoNodeHelps']),
      reason: z.string(),
      next: z.string(),
    }),
  ),
  morePods: z.int().optional(),
  notRunning: z
    .array(z.object({ pod: z.string(), node: z.string().optional(), state: z.string(), reason: z.string() }))
    .optional(),
  moreNotRunning: z.int().optional(),
  blocked: z
    .array(z.object({ object: z.string(), reason: z.string(), next: z.string().optional() }))
    .optional(),
  moreBlocked: z.int().optional(),
  offer: z
    .string()
    .optional()
    .describe('If pods are pending, a digest of the shapes and limits. A change wakes the cluster.'),
  zones: z
    .array(z.string())
    .optional()
    .describe('The available zones, if a pending pod depends on them. A new zone wakes the cluster.'),
});

const hibernation = z.object({
  since: time,
  wokenAt: time.optional(),
  nodes: z
    .array(z.object({ shape: name, zone: z.string().optional() }))
    .describe('The nodes that a wake rents again, without waiting for the control plane.'),
  after: z
    .int()
    .describe('The sequence number of the newest NodeClaim, so that those nodes are rented only once.'),
});

const wake = z.object({
  at: time,
  cause: z.enum(['Ingress', 'LoadBalancer', 'KubernetesAPI', 'CronJob', 'Pod', 'Owner']),
  detail: z.string().optional(),
});

export const clusterStatus = z.object({
  phase: z.enum(['Initializing', 'Ready', 'Unavailable', 'Draining']).meta({ default: 'Initializing' }),
  reason: z
    .enum(['off', 'asleep', 'failing', 'quota'])
    .optional()
    .describe('Why the cluster is Unavailable.'),
  message: z.string().optional(),
  url: z.string().optional().describe('Where tenants reach the cluster.'),
  instance: z
    .object({ id: z.string(), address: z.string() })
    .optional()
    .describe('The running control plane, and its address inside the installation.'),
  lastFailure: z
    .object({ at: time, message: z.string() })
    .optional()
    .describe('The last unexpected exit of a control plane component.'),
  version: minor.optional().describe("The Kubernetes minor version that last ran on the cluster's data."),
  upgrade: z
    .object({ to: minor, step: z.enum(['BackingUp', 'Starting', 'Failed']), backup: z.string().optional() })
    .optional()
    .describe('An upgrade that is in progress or has failed. Removing this field retries a failed upgrade.'),
  caGeneration: z.int().optional().describe('The generation of the last completed CA rotation.'),
  caRotation: z
    .object({ to: z.int(), step: z.enum(['Trusting', 'ReplacingNodes', 'Retiring']) })
    .optional()
    .describe('A rotation of the CA that is under way.'),
  nodeGeneration: z.int().optional().describe('A node whose NodeClaim has a lower value is replaced.'),
  grants: z
    .array(id)
    .optional()
    .describe('The ids of the grants that may have a ServiceAccount in the tenant.'),
  usedUntil: time.optional().describe('Until when a gateway may be serving requests to the cluster.'),
  asleepSince: time.optional(),
  firstImageLoadAt: time.optional().describe('When a load of an image into the cluster was first begun.'),
  hibernation: hibernation
    .optional()
    .describe('Present from the start of a hibernation until a wake has the API server running again.'),
  wakes: z
    .array(wake)
    .max(MAX_WAKES_KEPT)
    .optional()
    .describe('The last wakes from hibernation, newest first.'),
  trafficWakes: z
    .object({ day: z.string(), count: z.int() })
    .optional()
    .describe('How often traffic woke the cluster on that UTC day.'),
  secretsWrittenAt: time
    .optional()
    .describe('When a secret was last written while the control plane was not running.'),
  wakeAt: time.optional().describe("When a sleeping cluster's next CronJob is due."),
  storage: z
    .object({ bytes: z.int(), limit: z.int() })
    .optional()
    .describe("The cluster's last measured etcd usage and its limit, in bytes."),
  load: z
    .object({ pods: z.int(), running: z.int(), cpu: z.number(), memory: z.number() })
    .optional()
    .describe(
      'The unfinished pods, excluding those of DaemonSets, and their requests in millicores and bytes. It lags by a second.',
    ),
  cordonedNodes: z.int().optional().describe('How many nodes are cordoned, apart from those being drained.'),
  workloads: workloadList
    .optional()
    .describe(
      'The first workloads, as last seen while the control plane ran. No pod runs while it is stopped.',
    ),
  pendingWork: pendingWork
    .optional()
    .describe(
      'The pods and workloads that are not running, recorded while the cluster has no nodes and needs none, so that `ebb explain` can show them while it sleeps.',
    ),
  nodeExpiry: z
    .int()
    .optional()
    .describe(
      'When the first node that is not draining expires, in Unix seconds. 0 if none does, and absent if that is not known.',
    ),
  conditions: z.array(condition).meta(keyedBy('type')).optional(),
});

export type ClusterRef = z.infer<typeof clusterRef>;
export type Grant = z.infer<typeof grant>;
export type Condition = z.infer<typeof condition>;
export type PendingWork = z.infer<typeof pendingWork>;
export type Hibernation = z.infer<typeof hibernation>;
export type Wake = z.infer<typeof wake>;
export type ClusterSpec = z.infer<typeof clusterSpec>;
export type ClusterStatus = z.infer<typeof clusterStatus>;

export interface Cluster extends Resource<ClusterSpec> {
  status: ClusterStatus;
}
