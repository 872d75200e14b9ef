import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, it } from '@jest/globals';
import { certificatesOf, chartFiles } from '@ebbtide/chart';
import { SERVICES } from '@ebbtide/sdk';
import { CATALOG, checkSettings } from '@ebbtide/settings';
import {
  CATALOGUE,
  compareVersions,
  ensureStackPrograms,
  ensureTestTools,
  imageOf,
} from '@ebbtide/toolchain';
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
const DOMAIN = 'ingress.domain=example.net';
const NODE_PORTS = 'expose.type=NodePort,expose.port=30443,expose.tunnelPort=30444';
const withDomain = objectsIn(await text('minimal', '--set', DOMAIN));
const ofKind = (objects: any[], ...kinds: string[]) => objects.filter(({ kind }) => kinds.includes(kind));
const named = (objects: any[], kind: string, name: string) =>
  ofKind(objects, kind).find(({ metadata }) => metadata.name === `ebbtide-${name}`);
const podOf = (objects: any[], name: string) => named(objects, 'Deployment', name).spec.template.spec;
const envOf = (objects: any[], name: string) =>
  Object.fromEntries(podOf(objects, name).containers[0].env.map(({ name, value }: any) => [name, value]));
const podsIn = (objects: any[]) => JSON.parse(named(objects, 'ConfigMap', 'config').data['pods.json']);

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
      EBBTIDE_INGRESS_DOMAIN: 'example.net',
      EBBTIDE_ACME_DIRECTORY: 'https://acme.example.com/directory',
      EBBTIDE_DNS_SERVERS: '192.0.2.53:53,[2001:db8::53]:53',
      EBBTIDE_REQUEST_HOLD: '2m',
    });
    checkSettings(settings);
  });

  it.each([
    ['', 'ebbtide.example.com', 'https://ebbtide.example.com'],
    ['second.example.com', 'second.example.com', undefined],
  ])('with tls.acme.host=%j, has the gateway certify %s', async (host, certified, marketUrl) => {
    const values = `publicHost=ebbtide.example.com,tls.acme.directory=https://acme.example.com/dir,tls.acme.host=${host}`;
    const env = ofKind(objectsIn(await text('minimal', '--set', values)), 'Deployment').flatMap(
      ({ spec }) => spec.template.spec.containers[0].env ?? [],
    );
    const valueOf = (setting: string) => env.find(({ name }) => name === `EBBTIDE_${setting}`)?.value;
    // The gateway needs TLS_CA to know that clients may have pinned it.
    expect(['ACME_HOST', 'TLS_CA', 'MARKET_URL'].map(valueOf)).toEqual([
      certified,
      '/keys/public/ca.crt',
      marketUrl,
    ]);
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
    ['settings.POD_RANGE=10.96.0.0/12', 'must not overlap settings.SERVICE_RANGE'],
    ['settings.NODE_RANGE=10.100.1.0/16', 'first address of the range'],
    ['settings.SERVICE_RANGE=10.127.0.0/16,settings.NODE_RANGE=10.100.0.0/16', 'the metrics API'],
    ['controlPlanes.versions.1\\.99=v1.99.0', 'Kubernetes 1.99, which this release does not know'],
    [
      Object.keys(CATALOGUE.minors)
        .map((minor) => `controlPlanes.versions.${minor.replace('.', '\\.')}=`)
        .join(),
      'at least one version',
    ],
    ['placement.nodeSelector.kubernetes\\.io/arch=arm64', 'other than amd64'],
    ['controlPlanes.nodeSelector.kubernetes\\.io/arch=arm64', 'other than amd64'],
    ['expose.stunService.host=udp://a.example', 'host'],
    [`${NODE_PORTS},expose.stunService.port=478`, 'expose.stunService.port must be 0 or a node port'],
    [`${NODE_PORTS},expose.stunService.port=30444`, "expose.stunService.port can't be 30444"],
    ['expose.tunnelPort=443', 'expose.tunnelPort'],
    ['expose.type=NodePort', 'expose.port'],
    ['ingress.domain=*.example.net', 'domain'],
    ['ingress.domain=example.com', 'another registered domain'],
    ['ingress.domain=apps.ebbtide.example.com', 'another registered domain'],
    ['ingress.tls.existingSecret=wildcard', 'ingress.tls.existingSecret needs ingress.domain'],
    ['ingress.acme.directory=https://a.example', 'ingress.acme.directory needs ingress.domain'],
    ['ingress.requestHold=0s', 'requestHold'],
    [`${DOMAIN},ingress.acme.directory=http://a.example`, 'directory'],
    [`${DOMAIN},ingress.acme.email=a@example.com`, 'ingress.acme.email needs ingress.acme.directory'],
    [`${DOMAIN},ingress.dnsServers[0]=dns.example:53`, 'dnsServers'],
    [`${DOMAIN},ingress.service.httpPort=443`, 'ingress.service.httpPort'],
    [`${DOMAIN},${NODE_PORTS}`, 'ingress.service.httpPort must be a node port'],
    [
      `${DOMAIN},${NODE_PORTS},ingress.service.httpPort=30080,ingress.service.httpsPort=30443`,
      "httpsPort can't be 30443",
    ],
    [`${DOMAIN},loadBalancers.domain=example.net`, 'loadBalancers.domain'],
    [`${DOMAIN},loadBalancers.firstPort=8447`, 'loadBalancers.firstPort'],
  ])('refuses %s by name', async (value, name) => {
    const error = await text('minimal', '--set', value).then(() => '', String);
    expect(error.split('ended with 1:')[1]).toContain(name);
  });
});

describe("the chart's images and placement", () => {
  const workloads = ofKind(minimal, 'Deployment', 'StatefulSet', 'Pod').map(
    ({ spec }) => spec.template?.spec ?? spec,
  );
  const isOurs = ({ containers }: any) => containers[0].image.startsWith('registry.example.com/');

  it("take other makers' versions from the catalogue, with an etcd that confines each user to its prefix", () => {
    const images = workloads.filter((pod) => !isOurs(pod)).map(({ containers }) => containers[0].image);
    expect(images.sort()).toEqual([imageOf('etcd'), imageOf('nats'), imageOf('vault')].sort());
    expect(envOf(minimal, 'secrets')['EBBTIDE_ESO_IMAGE']).toBe(imageOf('external-secrets'));
    expect(compareVersions(imageOf('etcd').split(':v')[1]!, '3.5.33')).toBeGreaterThanOrEqual(0);
    expect(Object.keys(podsIn(minimal).images)).toEqual(Object.keys(CATALOGUE.minors));
  });

  it('let the operator change the tag of one minor version, and withdraw another', async () => {
    const [first = '', second = '', ...others] = Object.keys(CATALOGUE.minors);
    const versions = `controlPlanes.versions=${JSON.stringify({ [first]: '', [second]: 'mine' })}`;
    const { images } = podsIn(objectsIn(await text('minimal', '--set-json', versions)));
    expect(Object.keys(images)).toEqual([second, ...others]);
    expect(images[second]['kube-apiserver']).toBe('registry.k8s.io/kube-apiserver:mine');
  });

  it('keep our images, and only those, on x86-64 nodes', () => {
    const amd64 = { 'kubernetes.io/arch': 'amd64' };
    for (const pod of workloads) expect(pod.nodeSelector).toEqual(isOurs(pod) ? amd64 : undefined);
    expect(podsIn(minimal).spec.nodeSelector).toEqual(amd64);
  });

  it('give every part a larger share of a full node than a control plane has', () => {
    const { resources } = podsIn(minimal);
    const controlPlane = ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler', 'etcd-proxy']
      .map((name) => parseInt(resources[name].requests.cpu))
      .reduce((sum, cpu) => sum + cpu);
    const smaller = workloads
      .map(({ containers }) => containers[0])
      .filter(({ resources }) => parseInt(resources.requests.cpu) <= controlPlane);
    expect(smaller.map(({ name }) => name)).toEqual([]);
  });
});

describe("the chart's STUN Service", () => {
  it('leaves every Service with one protocol, and with no port number twice', () => {
    for (const { spec } of ofKind(withDomain, 'Service')) {
      expect(new Set(spec.ports.map(({ protocol = 'TCP' }) => protocol)).size).toBe(1);
      expect(new Set(spec.ports.map(({ port }: any) => port)).size).toBe(spec.ports.length);
    }
  });

  it('is named to the gateway, which may read it and is reached through it', () => {
    const { metadata, spec } = named(minimal, 'Service', 'stun');
    expect(envOf(minimal, 'gateway')['EBBTIDE_STUN_SERVICE']).toBe(metadata.name);
    expect(named(minimal, 'Role', 'gateway').rules).toContainEqual(
      expect.objectContaining({ resources: ['services'], resourceNames: [metadata.name] }),
    );
    expect(named(minimal, 'NetworkPolicy', 'gateway').spec.ingress[1].ports).toContainEqual({
      port: spec.ports[0].targetPort,
      protocol: 'UDP',
    });
  });

  it.each(['expose.stun=false', 'settings.STUN_ADDRESS=stun.example:3478'])(
    'is left out with %s',
    async (value) => {
      const rendered = await text('minimal', '--set', value);
      expect(named(objectsIn(rendered), 'Service', 'stun')).toBeUndefined();
      expect(rendered).not.toContain('EBBTIDE_STUN_SERVICE');
    },
  );
});

describe("the chart's Ingress values", () => {
  const secretsOf = (objects: any[], name: string) =>
    podOf(objects, name).volumes.flatMap(({ secret }: any) => secret?.secretName ?? []);
  const keeperOf = (objects: any[]) => JSON.parse(named(objects, 'ConfigMap', 'config').data['keeper.json']);

  it('publish nothing without a domain', () => {
    expect(named(minimal, 'Service', 'ingress')).toBeUndefined();
    expect(JSON.stringify(minimal)).not.toContain('EBBTIDE_INGRESS_');
  });

  it("need only a domain for a Service that keeps clients' addresses, and a certificate from the keeper", () => {
    const { spec } = named(withDomain, 'Service', 'ingress');
    expect(spec).toMatchObject({
      type: 'LoadBalancer',
      externalTrafficPolicy: 'Local',
      ports: [{ port: 80 }, { port: 443 }],
    });
    expect(podOf(withDomain, 'gateway').containers[0].env).toEqual(
      expect.arrayContaining([
        { name: 'EBBTIDE_INGRESS_LISTEN', value: `0.0.0.0:${spec.ports[0].targetPort}` },
        { name: 'EBBTIDE_INGRESS_TLS_LISTEN', value: `0.0.0.0:${spec.ports[1].targetPort}` },
      ]),
    );
    const { secret } = certificatesOf('system', keeperOf(withDomain)).find(({ hosts }) =>
      hosts.includes('*.example.net'),
    )!;
    expect(secretsOf(withDomain, 'gateway')).toContain(secret);
    expect(named(withDomain, 'Role', 'keeper').rules[1].resourceNames).toContain(secret);
  });

  it("mount the operator's own Secrets, each in one service", () => {
    const holders = (secret: string) => SERVICES.filter((name) => secretsOf(external, name).includes(secret));
    expect([holders('wildcard-example-net'), holders('acme-ca')]).toEqual([
      ['gateway'],
      ['cloud-controller'],
    ]);
    expect(keeperOf(external)).not.toHaveProperty('ingressDomain');
  });

  it('have the same defaults after `helm upgrade --reuse-values` from a release without them', async () => {
    // That flag puts the earlier release's values in place of values.yaml.
    const chart = mkdtempSync(join(tmpdir(), 'ebbtide-chart-'));
    try {
      cpSync(CHART, chart, { recursive: true });
      const earlier = load(readFileSync(join(CHART, 'values.yaml'), 'utf8')) as any;
      writeFileSync(join(chart, 'values.yaml'), JSON.stringify({ ...earlier, ingress: undefined }));
      const render = async (...flags: string[]) =>
        objectsIn(
          await sh(helm, [
            'template',
            'any',
            chart,
            '-n',
            'system',
            '-f',
            join(CHART, 'ci/minimal-values.yaml'),
            ...flags,
          ]),
        );
      expect(await render()).toEqual(minimal);
      expect(await render('--set', DOMAIN)).toEqual(withDomain);
    } finally {
      rmSync(chart, { recursive: true });
    }
  });

  it("let cloud-controller store certificates through a role that accounts' namespaces bind by name", () => {
    const home = objectsIn(atob(named(minimal, 'Secret', 'home').data['home.yaml']));
    const { roleRef } = named(home, 'RoleBinding', 'cloud-controller');
    const { rules } = ofKind(minimal, roleRef.kind).find(({ metadata }) => metadata.name === roleRef.name);
    expect(rules).toContainEqual({
      apiGroups: [''],
      resources: ['secrets'],
      verbs: ['create', 'patch', 'delete'],
    });
    expect(ofKind(home, 'ResourceQuota')).toEqual([]);
  });
});

describe("the chart's network policies", () => {
  const home = objectsIn(atob(ofKind(minimal, 'Secret')[0].data['home.yaml']));
  const policies = [
    ...ofKind(withDomain, 'NetworkPolicy'),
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
      'outside gateway 8447',
      'outside gateway 8448',
      'cloud-controller outside 53',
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
      'control-plane@a gateway 8448',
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
