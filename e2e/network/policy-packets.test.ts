import { compilePolicies, forgetConnectionsScript, nftablesScript, NO_LEASES } from '@ebbtide/network-policy';
import { finish } from '@ebbtide/time-slices';
import { afterAll, afterEach, beforeAll, describe, expect, it } from '@jest/globals';
import { ISSUER, LINK_LOCAL_DNS, linkOf, METADATA, PolicyLab, serviceOf, slotOfPod } from './policy-lab';
import { OUTSIDE, POD_ADDRESSES, seededCluster } from './seeded-policies';

const SEEDS = Array.from({ length: Number(process.env.POLICY_SEEDS ?? 12) }, (_, index) => index + 1);
const [A, B, C, D] = POD_ADDRESSES as [string, string, string, string];

const lab = new PolicyLab();
beforeAll(() => lab.start());
afterEach(() => lab.closeConnections());
afterAll(() => lab.stop());

const guestOf = (slot: number) => ({
  slot,
  apiAddress: '10.126.0.1',
  issuers: [{ host: ISSUER, port: 80 }],
  nameServers: [LINK_LOCAL_DNS],
});

/** Compiles the policies as cloud-controller does, and loads them as each node's agent does. */
async function enforce(policies: any[], pods: any[], namespaces = new Map<string, any>([['x', {}]])) {
  const nodes = [1, 2].map((slot) => ({ name: `node${slot}`, slot, rental: `rental${slot}` }));
  const objects = pods.map(({ namespace = 'x', labels, address, ports }) => ({
    metadata: { namespace, labels, uid: address },
    spec: { nodeName: `node${slotOfPod(address)}`, containers: [{ name: 'app', ports }] },
    status: { podIP: address },
  }));
  const rules = finish(compilePolicies({ policies, pods: objects, namespaces, nodes }));
  for (const { name, slot } of nodes) {
    const own = POD_ADDRESSES.filter((address) => slotOfPod(address) === slot);
    const byPod = Object.fromEntries(own.map((address) => [address, { address, link: linkOf(address) }]));
    await lab.load(slot, nftablesScript(guestOf(slot), rules.get(name), { ...NO_LEASES, byPod }));
  }
}

const policy = (spec: object) => ({
  metadata: { namespace: 'x', name: 'only' },
  spec: { podSelector: {}, ...spec },
});
const allPods = POD_ADDRESSES.map((address) => ({ address, labels: { name: address } }));
const probe = (from: string, to: string, allowed: boolean, more = {}) => ({
  from,
  to,
  port: 80,
  protocol: 'TCP',
  allowed,
  ...more,
});
const onlyFromA = policy({
  podSelector: { matchLabels: { name: D } },
  policyTypes: ['Ingress'],
  ingress: [{ from: [{ podSelector: { matchLabels: { name: A } } }] }],
});

describe('compiled NetworkPolicies, with real packets', () => {
  it('the seeds allow some connections and deny others', async () => {
    const clusters = await Promise.all(SEEDS.map(seededCluster));
    const verdicts = clusters.flatMap(({ rows }) => rows.map(({ allowed }) => allowed));
    for (const verdict of [true, false])
      expect(verdicts.filter((each) => each === verdict).length).toBeGreaterThan(verdicts.length / 5);
  });

  it.each(SEEDS)('pass just what seed %i allows, directly and through Services', async (seed) => {
    const { policies, pods, namespaces, rows } = await seededCluster(seed);
    await enforce(policies, pods, namespaces);
    await lab.expectProbes(
      rows.flatMap(({ from, to, ...rest }) => {
        const [source, target] = [from.address!, to.address!];
        const isGateway = ['198.19.255.1', '10.126.0.1'].includes(source);
        const direct = {
          ...rest,
          from: isGateway ? `10.127.0.${slotOfPod(target)}` : source,
          source,
          to: target,
        };
        return POD_ADDRESSES.includes(target) && !isGateway
          ? [direct, { ...direct, to: serviceOf(target) }]
          : [direct];
      }),
    );
  });

  it('let a pod that is denied everything reach itself and its node, and be probed', async () => {
    await enforce([policy({ policyTypes: ['Ingress', 'Egress'] })], allPods);
    await lab.expectProbes([
      probe(A, serviceOf(A), true),
      probe(A, '10.127.0.1', true),
      probe('10.127.0.1', A, true),
      probe('10.127.0.1', A, true, { source: '10.128.1.1' }),
      probe(A, '10.127.0.2', false),
      probe(A, B, false),
    ]);
  });

  it("don't let a pod send from another's address", async () => {
    await enforce([onlyFromA], allPods);
    await lab.run(B, `ip address add ${A}/32 dev lo`);
    try {
      await lab.expectProbes([
        probe(B, D, false, { protocol: 'UDP', source: A }),
        probe(A, D, true, { protocol: 'UDP' }),
      ]);
    } finally {
      await lab.run(B, `ip address del ${A}/32 dev lo`);
    }
  });

  it('close an address whose pod has no rules, and every address while the rules are unknown', async () => {
    await enforce(
      [onlyFromA],
      allPods.filter(({ address }) => address !== B),
    );
    await lab.expectProbes([
      probe(B, C, false),
      probe(C, B, false),
      probe(B, OUTSIDE, false),
      probe(A, C, true),
    ]);
    await lab.load(1, nftablesScript(guestOf(1), undefined, NO_LEASES));
    await lab.expectProbes([probe(A, C, false), probe(A, OUTSIDE, false), probe(D, OUTSIDE, true)]);
  });

  it.each(['TCP', 'UDP'])(
    'cut an open %s connection that they no longer allow, and keep the others',
    async (protocol) => {
      const probes = (allowed: boolean) => [
        probe(A, D, true, { protocol, connection: 'kept' }),
        probe(B, D, allowed, { protocol, connection: 'cut' }),
      ];
      await enforce([], allPods);
      await lab.expectProbes(probes(true));
      await enforce([onlyFromA], allPods);
      await lab.expectProbes(probes(false));
    },
  );

  it("let an address's next pod inherit none of the last one's connections", async () => {
    const closedToAll = policy({ podSelector: { matchLabels: { name: A } }, policyTypes: ['Ingress'] });
    const answer = probe(B, A, false, { protocol: 'UDP', port: 53, sourcePort: 4_000 });
    await enforce([closedToAll], allPods);
    // As the last pod would have left it, by sending from its port 53.
    await lab.run(
      '10.127.0.1',
      `conntrack --create -p udp -s ${A} -d ${B} --sport 53 --dport 4000 --timeout 600 2>/dev/null`,
    );
    await lab.expectProbes([{ ...answer, allowed: true }]);
    await lab.closeConnections();
    await lab.run('10.127.0.1', forgetConnectionsScript(A));
    await lab.expectProbes([answer, probe(A, B, true)]);
  });

  it.each([
    ['no policy', []],
    ['a policy that allows everything', [policy({ policyTypes: ['Egress'], egress: [{}] })]],
  ])("keep pods from link-local addresses and the bidder's issuer, under %s", async (_, policies) => {
    await enforce(policies, allPods);
    await lab.expectProbes([
      probe(A, METADATA, false),
      probe(A, METADATA, false, { protocol: 'UDP', port: 53 }),
      probe(A, LINK_LOCAL_DNS, false),
      probe(A, LINK_LOCAL_DNS, true, { protocol: 'UDP', port: 53 }),
      probe(A, ISSUER, false),
      probe(A, ISSUER, true, { port: 81 }),
      probe('10.127.0.1', METADATA, true),
      probe('10.127.0.1', ISSUER, true),
    ]);
  });
});
