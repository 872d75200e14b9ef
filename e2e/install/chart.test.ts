import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, it } from '@jest/globals';
import { chartFiles } from '@ebbtide/chart';
import { SERVICES } from '@ebbtide/sdk';
import { CATALOG, checkSettings } from '@ebbtide/settings';
import { ensureStackPrograms, ensureTestTools } from '@ebbtide/toolchain';
import { load, loadAll } from 'js-yaml';
import { allows, type Endpoint } from '../support/network-policy';
import { ROOT, sh } from '../support/shell';

const CHART = join(ROOT, 'charts/ebbtide');
const { helm } = await ensureStackPrograms();
const text = (file: string, ...flags: string[]) =>
  sh(helm, ['template', 'any', CHART, '-n', 'system', '-f', join(CHART, `ci/${file}-values.yaml`), ...flags]);
const objectsIn = (yaml: string): any[] => loadAll(yaml).flatMap((document) => document ?? []);
const minimal = objectsIn(await text('minimal'));
const external = objectsIn(await text('external'));
const ofKind = (objects: any[], ...kinds: string[]) => objects.filter(({ kind }) => kinds.includes(kind));

describe('the chart', () => {
  it('has the files that the code gives. `npm run chart-files` writes them', () => {
    for (const [path, content] of Object.entries(chartFiles()))
      expect(readFileSync(join(CHART, path), 'utf8')).toBe(content);
    const { version } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
    expect(load(readFileSync(join(CHART, 'Chart.yaml'), 'utf8'))).toMatchObject({
      version,
      appVersion: version,
    });
  });

  it('renders the same each time, so it holds no generated key', async () => {
    expect(objectsIn(await text('minimal'))).toEqual(minimal);
  });

  it('confines every container, and gives it resources and a probe', () => {
    const pods = ofKind(minimal, 'Deployment', 'StatefulSet').map(({ spec }) => spec.template.spec);
    expect(pods).toHaveLength(11);
    for (const pod of pods)
      expect(pod).toMatchObject({
        securityContext: { runAsNonRoot: true },
        containers: [
          {
            securityContext: {
              readOnlyRootFilesystem: true,
              allowPrivilegeEscalation: false,
              capabilities: { drop: ['ALL'] },
            },
            resources: { requests: { cpu: expect.anything() }, limits: { memory: expect.anything() } },
            readinessProbe: expect.anything(),
          },
        ],
      });
    expect(
      ofKind(minimal, 'PodDisruptionBudget')
        .map(({ metadata }) => metadata.name)
        .sort(),
    ).toEqual([...SERVICES, 'etcd', 'nats'].map((name) => `ebbtide-${name}`).sort());
  });

  it('bundles nothing that is external, and gives the services only settings that they take', () => {
    expect(ofKind(external, 'StatefulSet').map(({ metadata }) => metadata.name)).toEqual(['ebbtide-archive']);
    const env = ofKind(external, 'Deployment').flatMap(
      ({ spec }) => spec.template.spec.containers[0].env ?? [],
    );
    const names = env.map(({ name }) => name).filter((name) => name.startsWith('EBBTIDE_'));
    expect(Object.values(CATALOG).map(({ variable }) => variable)).toEqual(expect.arrayContaining(names));
    // Files and Secrets exist only in a pod.
    const given = env.map(({ name, value = 'secret' }) => [name, value.replace('$(POD_IP)', '10.0.0.1')]);
    const settings = Object.fromEntries(given.filter(([, value]) => !value.startsWith('/')));
    expect(settings).toMatchObject({
      EBBTIDE_SCALE_MAX_NODES: '20',
      EBBTIDE_MARKET_URL: 'https://ebbtide.example.com',
    });
    checkSettings(settings);
  });

  it("ranks its own pods above tenants' control planes, which have no priority", () => {
    const [{ metadata, value }] = ofKind(minimal, 'PriorityClass');
    const classes = ofKind(minimal, 'Deployment', 'StatefulSet').map(
      ({ spec }) => spec.template.spec.priorityClassName,
    );
    expect([new Set(classes), value > 0]).toEqual([new Set([metadata.name]), true]);
  });

  it('gives the services a description of pods that they take', () => {
    const folder = mkdtempSync(join(tmpdir(), 'ebbtide-pods-'));
    const { data } = ofKind(minimal, 'ConfigMap').find(({ data }) => data['pods.json']);
    writeFileSync(join(folder, 'pods.json'), data['pods.json']);
    try {
      expect(CATALOG.pods.parse(join(folder, 'pods.json')).resources).toHaveProperty('etcd-proxy.limits.cpu');
    } finally {
      rmSync(folder, { recursive: true });
    }
  });

  it("gives etcd's credentials to the control-plane service alone", () => {
    for (const objects of [minimal, external]) {
      const holders = ofKind(objects, 'Deployment').filter((each) =>
        /STORE_(PASSWORD|CA_KEY)|keys-store/.test(JSON.stringify(each)),
      );
      expect(holders.map(({ metadata }) => metadata.name)).toEqual(['ebbtide-control-plane']);
    }
  });

  it('tells control-plane how to run volume servers', async () => {
    const podsIn = (objects: any[]) =>
      JSON.parse(ofKind(objects, 'ConfigMap').find(({ data }) => data['pods.json']).data['pods.json']);
    const { image } = ofKind(minimal, 'StatefulSet').find(
      ({ metadata }) => metadata.name === 'ebbtide-archive',
    ).spec.template.spec.containers[0];
    expect(podsIn(minimal).volumes).toEqual({ image });
    expect(podsIn(minimal).resources['volume-server'].limits).toEqual({ memory: '512Mi' });
    const chosen = objectsIn(await text('minimal', '--set', 'volumes.storageClass=fast'));
    expect(podsIn(chosen).volumes).toEqual({ image, storageClass: 'fast' });
  });

  it.each(['0', 'never'])('passes on BACKUP_EVERY=%s, which switches the default off', async (value) => {
    expect(await text('minimal', '--set', `settings.BACKUP_EVERY=${value}`)).toContain(
      `{ name: EBBTIDE_BACKUP_EVERY, value: "${value}" }`,
    );
  });

  it.concurrent.each([
    ['publicHost=', 'publicHost'],
    ['publicHost=https://a.example', 'publicHost'],
    ['image.registry=', 'registry'],
    ['publichost=a', 'publichost'],
    ['services.scaler.replicas=0', 'replicas'],
    ['services.scaler.resources.limits.memroy=1Gi', 'memroy'],
    ['etcd.replicas=2', 'replicas'],
    ['settings.SCALE_HODL=1m', 'SCALE_HODL'],
    ['settings.SCALE_HOLD=soon', 'SCALE_HOLD'],
    ['settings.NODE_LIFETIME=5s', 'NODE_LIFETIME'],
    ['settings.SCALE_MAX_NODES=0', 'SCALE_MAX_NODES'],
    ['settings.QUOTA_VOLUMES=50GB', 'QUOTA_VOLUMES'],
    ['volumes.storageClass=Fast', 'storageClass'],
    ['accounts[0]=alice.example', 'accounts'],
    ['shapes[0].name=small', 'shapes'],
    ['vault.external.url=https://a.example', 'vault.external.existingSecret'],
    ['publicHost=10.0.0.300', 'publicHost'],
    ['market.allowedRanges[0]=10.0.0/33', 'allowedRanges'],
    ['market.plcUrl=https://a.example:99999', 'plcUrl'],
    ['settings.MARKET_ADVERTISE_ADDRESS=10.0.0.1', 'MARKET_ADVERTISE_ADDRESS'],
    ['settings.SLEEP_AFTER=0.5s', 'SLEEP_AFTER'],
    [
      'shapes[0].name=a,shapes[0].cpu=1,shapes[0].pods=9,shapes[0].pricePerHour=1,shapes[0].memory=4GB',
      'memory',
    ],
    ['auditPolicy.rules[0].level=Metdata', 'level'],
    ['vault.external.url=https://a.example,vault.external.existingSecret=a', 'vault.external.ranges'],
    ['expose.tunnelPort=443', 'expose.tunnelPort'],
    ['expose.type=NodePort', 'expose.port'],
  ])('refuses %s by name', async (value, name) => {
    const error = await text('minimal', '--set', value).then(() => '', String);
    expect(error.split('ended with 1:')[1]).toContain(name);
  });
});

describe("the chart's network policies", () => {
  const home = objectsIn(atob(ofKind(minimal, 'Secret')[0].data['home.yaml']));
  const policies = [
    ...ofKind(minimal, 'NetworkPolicy'),
    ...['a', 'b'].flatMap((namespace) =>
      ofKind(home, 'NetworkPolicy').map((policy) => ({ ...policy, metadata: { namespace } })),
    ),
  ];
  const endpoint = (name: string): Endpoint => {
    const [purpose, namespace] = name.split('@') as [string, string?];
    if (namespace)
      return {
        namespace,
        namespaceLabels: { 'ebbtide.dev/purpose': 'home' },
        labels: { 'ebbtide.dev/purpose': purpose },
      };
    if (name === 'outside') return {};
    const { spec } = ofKind(minimal, 'Deployment', 'StatefulSet').find(
      ({ metadata }) => metadata.name === `ebbtide-${name}`,
    );
    return {
      namespace: 'system',
      namespaceLabels: { 'kubernetes.io/metadata.name': 'system' },
      labels: spec.template.metadata.labels,
    };
  };

  it.each([
    ...SERVICES.flatMap((name) => [
      `${name} nats 4222`,
      `${name} control-plane@a 6443`,
      `${name} outside 443`,
    ]),
    ...[
      'outside gateway 8443',
      'outside gateway 8444',
      'gateway gateway 8445',
      'gateway control-plane 8080',
      'control-plane etcd 2379',
      'control-plane archive 8443',
      'control-plane volume-server@a 8443',
    ],
    ...['secrets vault 8200', 'keeper vault 8200', 'keeper etcd 2379', 'etcd etcd 2380', 'nats nats 6222'],
    ...['control-plane@a etcd 2379', 'control-plane@a gateway 8445', 'control-plane@a outside 53'],
    ...['external-secrets@a control-plane@a 6443', 'external-secrets@a vault 8200'],
    'gateway volume-server@a 8443',
    'secrets gateway 8443',
  ])('let through: %s', (flow) => {
    const [from, to, port] = flow.split(' ');
    expect(allows(policies, endpoint(from!), endpoint(to!), Number(port))).toBe(true);
  });

  it.each([
    ...[
      'outside gateway 8445',
      'outside gateway 9090',
      'outside control-plane@a 6443',
      'secrets gateway 8445',
      'gateway etcd 2379',
      'gateway archive 8443',
      'control-plane@a control-plane 8080',
      'scaler etcd 2379',
      'scaler vault 8200',
    ],
    ...[
      'control-plane@a outside 443',
      'control-plane@a nats 4222',
      'control-plane@a vault 8200',
      'control-plane@a etcd 2380',
    ],
    ...[
      'external-secrets@a outside 443',
      'external-secrets@a etcd 2379',
      'external-secrets@a control-plane@b 6443',
    ],
    ...['outside', 'cloud-controller', 'control-plane@a', 'external-secrets@a', 'volume-server@a'].map(
      (from) => `${from} volume-server@a 8443`,
    ),
    'gateway volume-server@a 10809',
    ...['outside 53', 'outside 443', 'gateway 8443', 'archive 8443'].map((to) => `volume-server@a ${to}`),
  ])('stop: %s', (flow) => {
    const [from, to, port] = flow.split(' ');
    expect(allows(policies, endpoint(from!), endpoint(to!), Number(port))).toBe(false);
  });
});

it('has workflows that actionlint accepts', async () => {
  const files = ['test', 'release'].map((name) => join(ROOT, `.github/workflows/${name}.yaml`));
  expect(await sh((await ensureTestTools())['actionlint']!, files)).toBe('');
});
