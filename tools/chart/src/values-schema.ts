import { DID_PATTERN, SERVICES, shapeSchema } from '@ebbtide/sdk';
import { auditPolicySchema, CONTROL_PLANE_PROGRAMS } from '@ebbtide/settings';
import * as z from 'zod';
import { OCTET, positive, tunablesSchema } from './tunables';

const { strictObject: fields } = z;
const like = (pattern: string): z.ZodString =>
  z
    .string()
    .max(1_000)
    .regex(new RegExp(`^(${pattern})$`));
const orEmpty = (pattern: string): z.ZodString => like(`|${pattern}`);

const PORT = '([1-9]\\d{0,3}|[1-5]\\d{4}|6[0-4]\\d{3}|65[0-4]\\d\\d|655[0-2]\\d|6553[0-5])';
const IPV4 = `(${OCTET}\\.){3}${OCTET}`;
const ranges = z.array(
  like(`${IPV4}/(3[0-2]|[12]?\\d)|[0-9a-fA-F]*:[0-9a-fA-F:]+/(12[0-8]|1[01]\\d|[1-9]?\\d)`),
);
const HOST = '[a-z0-9]([-a-z0-9.]*[a-z0-9])?';
const PUBLIC_HOST = `${IPV4}|(${HOST}\\.)?[a-z]([-a-z0-9]*[a-z0-9])?`;
const LABEL = '[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?';
const origin = (schemes: string): string => `(${schemes})://${HOST}(:${PORT})?`;
const IMAGE = '[a-zA-Z0-9][-a-zA-Z0-9_./:@]*[a-zA-Z0-9]';
const objectName = orEmpty(HOST);
const port = z.int().min(1).max(65_535);
const dids = z.array(z.string().regex(DID_PATTERN)).max(1_000);
const anything = z.record(z.string(), z.unknown());
const texts = z.record(z.string(), z.string());
const quantity = z.union([z.number().min(0), like('\\d+(\\.\\d+)?([KMGTPE]i|[mkMGTPE])?')]);
const amounts = z.partialRecord(z.enum(['cpu', 'memory', 'ephemeral-storage']), quantity);
const resources = fields({ requests: amounts, limits: amounts }).partial();
const service = fields({ replicas: z.int().min(1).max(100), resources });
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

/** At least 256Mi. */
const size = like(
  '[1-9]\\d*(\\.\\d+)?[GT]i?|0\\.[3-9]\\d*Gi|([3-9]\\d\\d|[1-9]\\d{3,})Mi?|2(5[6-9]|[6-9]\\d)Mi',
);
const shape = shapeSchema
  .extend({
    cpu: z.int().min(1).max(1_024),
    memory: size,
    pods: z.int().min(1).max(250),
    disk: size.optional(),
    reserved: fields({ cpu: quantity, memory: quantity }).partial().optional(),
    resources: z.record(z.string(), quantity).optional(),
  })
  .strict();

const serviceType = z.enum(['LoadBalancer', 'NodePort', 'ClusterIP']);
const externalTrafficPolicy = z.enum(['Local', 'Cluster']);
const ingress = fields({
  domain: orEmpty(`(${LABEL}\\.)+[a-z]([-a-z0-9]{0,61}[a-z0-9])?`).max(180),
  tls: fields({ existingSecret: objectName }).partial(),
  service: fields({
    type: z.enum(['', ...serviceType.options]),
    httpPort: port,
    httpsPort: port,
    externalTrafficPolicy,
    annotations: texts,
  }).partial(),
  acme: fields({
    directory: orEmpty(`${origin('https')}(/\\S*)?`),
    email: orEmpty('[^\\s@,]+@[^\\s@,]+'),
    caSecret: objectName,
  }).partial(),
  dnsServers: z.array(like(`(${IPV4}|\\[[0-9a-fA-F]*:[0-9a-fA-F:]+\\]):${PORT}`)).max(10),
  requestHold: positive,
}).partial();

const values = fields({
  // Helm passes `global` to every subchart.
  global: anything.optional(),
  publicHost: like(PUBLIC_HOST),
  image: fields({
    registry: like('[a-z0-9][-a-z0-9_.:/]*[a-z0-9]'),
    tag: orEmpty('\\w[-\\w.]*'),
    pullPolicy: z.enum(['Always', 'IfNotPresent', 'Never']),
    pullSecrets: z.array(like(HOST)),
  }),
  operator: z.union([z.literal(''), dids.element]),
  admission: z.enum(['listed', 'vouched', 'open']),
  accounts: dids,
  accountVouchers: dids,
  market: fields({
    bidders: dids,
    deniedBidders: dids,
    vouchers: dids,
    relays: z.array(like(origin('https?'))),
    streams: z.array(like(`${origin('wss?|https?')}(/[-a-zA-Z0-9_.]*)*`)).optional(),
    plcUrl: like(origin('https?')),
    allowedRanges: ranges,
  }),
  settings: tunablesSchema(),
  shapes: z.array(shape).max(100),
  bootstrap: manifest,
  auditPolicy: auditPolicySchema.partial(),
  expose: fields({
    type: serviceType,
    port,
    tunnelPort: port,
    stun: z.boolean(),
    stunService: fields({
      type: z.enum(['', ...serviceType.options]),
      host: orEmpty(PUBLIC_HOST),
      port: z.int().min(0).max(65_535),
      annotations: texts,
    })
      .partial()
      .optional(),
    externalTrafficPolicy,
    annotations: texts,
  }),
  loadBalancers: fields({
    firstPort: port,
    ports: z.int().min(0).max(1_000),
    domain: orEmpty(`(${HOST}\\.)?[a-z]([-a-z0-9]*[a-z0-9])?`),
    sharedPort: port,
  }),
  tls: fields({
    existingSecret: objectName,
    privateCa: z.boolean(),
    acme: fields({
      directory: orEmpty(`${origin('https')}(/\\S*)?`),
      email: orEmpty('[^\\s@,]+@[^\\s@,]+'),
      host: orEmpty('[a-z0-9][-a-z0-9]*(\\.[a-z0-9][-a-z0-9]*)+'),
      replacesCa: z.boolean(),
    })
      .partial()
      .optional(),
  }),
  // `helm upgrade --reuse-values` adds no values that are new, such as these and those of a new service.
  ingress: ingress.optional(),
  services: fields({
    ...Object.fromEntries(SERVICES.map((name) => [name, service])),
    'control-plane': service.partial().optional(),
  }),
  placement: fields({ ...placement, podAnnotations: texts }),
  controlPlanes: fields({
    registry: like(IMAGE),
    // The chart checks the keys against the catalogue, with an error that lists the known versions.
    versions: z.record(z.string(), orEmpty('\\w[-\\w.]*')),
    resources: fields({
      ...Object.fromEntries(CONTROL_PLANE_PROGRAMS.map((name) => [name, resources])),
      'etcd-proxy': resources.optional(),
    }),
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
    image: orEmpty(IMAGE),
    bundleUrl: orEmpty('https?://[^#\\s]+#sha256=[0-9a-f]{64}'),
    bundleConfigMap: objectName,
    allowUnconfined: z.boolean().optional(),
    resources,
  }),
  volumes: fields({ storageClass: objectName, resources }).partial().optional(),
  nats: fields({
    image: orEmpty(IMAGE),
    replicas: z.int().min(1).max(9),
    resources,
    external: fields({
      url: orEmpty(origin('nats|tls')),
      existingSecret: objectName,
      controlPlaneUser: z.enum(['gateway', 'control-plane']).optional(),
      privateCa: z.boolean(),
    }),
  }),
  etcd: fields({
    image: orEmpty(IMAGE),
    replicas: z.literal([1, 3, 5]),
    resources,
    storage,
    external: fields({ url: orEmpty(origin('https')), existingSecret: objectName, ranges }),
  }),
  vault: fields({
    image: orEmpty(IMAGE),
    resources,
    storage,
    external: fields({
      url: orEmpty(origin('https')),
      existingSecret: objectName,
      privateCa: z.boolean(),
      ranges,
    }),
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
  trial: fields({ enabled: z.boolean(), guestEgress: z.boolean(), resources: resources.optional(), storage }),
});

/** Generates `values.schema.json`. Unknown keys are rejected, so that a misspelt value is reported by name. */
export function valuesSchema(): object {
  return z.toJSONSchema(values, { target: 'draft-7', io: 'input' });
}
