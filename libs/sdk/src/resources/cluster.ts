import * as z from 'zod';
import { MAX_NODES_LIMIT } from '../names';
import { clusterRef, did, duration, id, immutable, keyedBy, name, time } from './fields';
import type { Resource } from './kind';

export const OPERATOR_KIND_PATTERN = /^[a-z][-a-z0-9]*(\.[a-z0-9][-a-z0-9]*){2,}$/;
export const MAX_OPERATOR_KINDS = 20;

const quantity = z
  .string()
  .max(64)
  .regex(/^\+?(\d+\.?\d*|\.\d+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?\d{1,2})?$/);

const grant = z.object({
  name,
  id: id.describe('Random, so that a new grant under an old name revives no token.'),
  role: z.enum(['view', 'edit', 'admin']),
});

export const clusterSpec = z.object({
  id: id.meta(immutable).describe('Random. Names the storage prefix and the token issuer.'),
  account: did.meta(immutable).describe('The owner, as whom nodes are rented.'),
  store: z.string().max(2_048).meta(immutable).describe('The etcd that holds this cluster.'),
  running: z.boolean().describe('False releases every node and stops the control plane. The data stays.'),
  scaling: z
    .object({
      hold: duration.optional().describe('How long a node stays after its last pod.'),
      nodeLifetime: duration.optional().describe('How long a node is rented for, before it is replaced.'),
      maxNodes: z.int().min(1).max(MAX_NODES_LIMIT).optional(),
      maxPricePerHour: z
        .number()
        .min(0)
        .optional()
        .describe("A ceiling on the sum of its nodes' prices, in the unit of the shapes."),
      spare: z
        .object({ cpu: quantity.optional(), memory: quantity.optional() })
        .optional()
        .describe('Room that is kept free, on nodes that are Ready.'),
      operatorKinds: z
        .array(z.string().max(253).regex(OPERATOR_KIND_PATTERN))
        .max(MAX_OPERATOR_KINDS)
        .optional()
        .describe(
          'Custom resources, as plural.group. While one is not reconciled, pods marked as not demand are demand.',
        ),
    })
    .optional(),
  grants: z.array(grant).max(100).meta(keyedBy('name')).describe('The identities that have access.'),
});

const condition = z.object({
  type: z.string(),
  status: z.enum(['True', 'False', 'Unknown']),
  reason: z.string(),
  message: z.string(),
  observedGeneration: z.int().optional(),
  lastTransitionTime: time,
});

export const clusterStatus = z.object({
  phase: z.enum(['Initializing', 'Ready', 'Unavailable', 'Draining']).meta({ default: 'Initializing' }),
  reason: z.enum(['off', 'failing']).optional().describe('Why the cluster is Unavailable.'),
  message: z.string().optional(),
  url: z.string().optional().describe('Where tenants reach the cluster.'),
  instance: z
    .object({ id: z.string(), address: z.string() })
    .optional()
    .describe('The running control plane, and its address inside the installation.'),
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
export type ClusterSpec = z.infer<typeof clusterSpec>;
export type ClusterStatus = z.infer<typeof clusterStatus>;

export interface Cluster extends Resource<ClusterSpec> {
  status: ClusterStatus;
}
