import { LABELS } from '@ebbtide/sdk';
import { containerOf, HOST, metadataOf, REQUIRED, scenarioOf, type Scenario } from './oracle-scenario';

const labelSelector = { matchLabels: { app: 'web' } };

function replicas(length: number, app: string, own: object, hostPort = 0): any[] {
  const spec = { containers: [containerOf('main', 100, 64, hostPort)], affinity: {}, ...own };
  const metadata = metadataOf('ReplicaSet', app, 'shop', { app });
  return Array.from({ length }, (_, index) => ({ metadata: { ...metadata, name: `${app}-${index}` }, spec }));
}

const spread = (own: object) => ({
  topologySpreadConstraints: [
    { topologyKey: LABELS.zone, maxSkew: 1, whenUnsatisfiable: 'DoNotSchedule', ...own },
  ],
});

const inTwoZones = (...pods: any[][]): Scenario => ({
  ...scenarioOf(1),
  shapes: [{ name: 'only', cpu: 4, memory: '4Gi', pods: 110, pricePerHour: 1 }],
  zones: ['a', 'b'],
  daemons: [],
  maxNodes: 30,
  pods: pods.flat(),
});

/** Rules that decide a plan too seldom for a few seeds to be sure of them. */
export const CORNERS: Record<string, Scenario> = {
  'a spread that selects every pod': inTwoZones(
    replicas(3, 'web', spread({ labelSelector: {}, minDomains: 3 })),
  ),
  'a spread with too few domains': inTwoZones(replicas(3, 'web', spread({ labelSelector, minDomains: 3 }))),
  'host ports, and a pod that keeps others away': inTwoZones(
    replicas(1, 'loner', {
      affinity: { podAntiAffinity: { [REQUIRED]: [{ topologyKey: HOST, labelSelector }] } },
    }),
    replicas(2, 'web', {}, 80),
  ),
};
