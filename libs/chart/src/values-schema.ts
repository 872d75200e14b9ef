import { DID_PATTERN, KUBERNETES_VERSIONS, SERVICES } from '@ebbtide/sdk';
import { CONTROL_PLANE_PROGRAMS, writtenShape } from '@ebbtide/settings';
import * as z from 'zod';
import { tunablesSchema } from './tunables';

const { strictObject: fields } = z;
const like = (pattern: string): z.ZodString =>
  z
    .string()
    .max(1_000)
    .regex(new RegExp(`^(${pattern})$`));
const orEmpty = (pattern: string): z.ZodString => like(`|${pattern}`);

const HOST = '[a-z0-9]([-a-z0-9.]*[a-z0-9])?';
const origin = (schemes: string): string => `(${schemes})://${HOST}(:\\d{1,5})?`;
const IMAGE = '[a-zA-Z0-9][-a-zA-Z0-9_./:@]*';
const objectName = orEmpty(HOST);
const port = z.int().min(1).max(65_535);
const dids = z.array(z.string().regex(DID_PATTERN)).max(1_000);
const anything = z.record(z.string(), z.unknown());
const texts = z.record(z.string(), z.string());
const quantity = z.union([z.number().min(0), like('\\d+(\\.\\d+)?([KMGTPE]i|[mkMGTPE])?')]);
const amounts = z.partialRecord(z.enum(['cpu', 'memory', 'ephemeral-storage']), quantity);
const resources = fields({ requests: amounts, limits: amounts }).partial();
const storage = fields({ size: like('[1-9]\\d*[MGT]i'), storageClass: objectName });
const placement = {
  nodeSelector: texts,
  tolerations: z.array(anything),
  affinity: anything,
  priorityClassName: objectName,
};
const manifest = z
  .array(
    z.looseObject({
      apiVersion: z.string(),
      kind: z.string(),
      metadata: z.looseObject({ name: z.string() }),
    }),
  )
  .max(150);
const each = <T extends z.ZodType>(keys: readonly string[], schema: T): z.ZodType =>
  fields(Object.fromEntries(keys.map((key) => [key, schema])));

const values = fields({
  // Helm gives it to every subchart.
  global: anything.optional(),
  publicHost: like(HOST),
  image: fields({
    registry: like('[a-z0-9][-a-z0-9_.:/]*[a-z0-9]'),
    tag: orEmpty('\\w[-\\w.]*'),
    pullPolicy: z.enum(['Always', 'IfNotPresent', 'Never']),
    pullSecrets: z.array(like(HOST)),
  }),
  accounts: dids,
  market: fields({
    bidders: dids,
    deniedBidders: dids,
    vouchers: dids,
    relays: z.array(like(origin('https?'))),
    plcUrl: like(origin('https?')),
    allowedRanges: z.array(like('[0-9a-fA-F.:]+/\\d{1,3}')),
  }),
  settings: tunablesSchema(),
  shapes: z.array(writtenShape),
  bootstrap: manifest,
  auditPolicy: anything,
  expose: fields({
    type: z.enum(['LoadBalancer', 'NodePort', 'ClusterIP']),
    port,
    tunnelPort: port,
    annotations: texts,
  }),
  tls: fields({ existingSecret: objectName, privateCa: z.boolean() }),
  services: each(SERVICES, fields({ replicas: z.int().min(1).max(100), resources })),
  placement: fields({ ...placement, podAnnotations: texts }),
  controlPlanes: fields({
    registry: like(IMAGE),
    versions: z.partialRecord(z.enum(KUBERNETES_VERSIONS), orEmpty('\\w[-\\w.]*')),
    resources: each(CONTROL_PLANE_PROGRAMS, resources),
    ...placement,
    runtimeClassName: objectName,
    homeObjects: z
      .array(
        z.looseObject({
          apiVersion: z.string(),
          kind: z.enum(['NetworkPolicy', 'ResourceQuota', 'LimitRange', 'Secret']),
          metadata: z.looseObject({ name: z.string() }),
        }),
      )
      .max(50),
    pullSecrets: z.array(like(HOST)),
  }),
  externalSecrets: fields({
    enabled: z.boolean(),
    image: like(IMAGE),
    bundleUrl: like('https?://[^#\\s]+#sha256=[0-9a-f]{64}'),
    bundleConfigMap: objectName,
    resources,
  }),
  nats: fields({
    image: like(IMAGE),
    replicas: z.int().min(1).max(9),
    resources,
    external: fields({
      url: orEmpty(origin('nats|tls')),
      existingSecret: objectName,
      privateCa: z.boolean(),
    }),
  }),
  etcd: fields({
    image: like(IMAGE),
    replicas: z.literal([1, 3, 5]),
    resources,
    storage,
    external: fields({ url: orEmpty(origin('https')), existingSecret: objectName }),
  }),
  vault: fields({
    image: like(IMAGE),
    resources,
    storage,
    external: fields({ url: orEmpty(origin('https')), existingSecret: objectName, privateCa: z.boolean() }),
  }),
  archive: fields({ resources, storage }),
  keeper: fields({ resources }),
  networkPolicy: fields({ enabled: z.boolean() }),
  monitoring: fields({
    serviceMonitor: z.boolean(),
    alerts: z.boolean(),
    dashboard: z.boolean(),
    labels: texts,
  }),
  trial: fields({ enabled: z.boolean(), guestEgress: z.boolean(), storage }),
});

/** `values.schema.json`. No key is open, so a misspelt value fails by its name. */
export function valuesSchema(): object {
  return z.toJSONSchema(values, { target: 'draft-7', io: 'input' });
}
