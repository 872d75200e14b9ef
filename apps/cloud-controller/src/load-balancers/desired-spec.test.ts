import { describe, expect, it } from '@jest/globals';
import { allocate, keepPorts } from './allocation';
import { desiredSpecOf } from './desired-spec';

const settings = {
  lbHost: 'gateway',
  lbPorts: { first: 8_000, last: 8_002 },
  lbSharedAddress: { host: 'apps.test', port: 80 },
  lbPerAccount: 2,
};
const SHARED = { 'ebbtide.dev/shared-port': 'true' };
const want = (spec: object, annotations = {}, slices: any[] = [], more = {}): any =>
  desiredSpecOf({ metadata: { annotations }, spec: { ports: [{ port: 80 }], ...spec } }, slices, 'label', {
    ...settings,
    ...more,
  });

describe('a Service', () => {
  const backends = (...endpoints: [string, object][]) =>
    want({}, {}, [
      {
        ports: [{ name: 'other', port: 1 }, { port: 8 }],
        endpoints: endpoints.map(([address, conditions]) => ({ addresses: [address], conditions })),
      },
    ]).ports[0].backends;

  it('has its ready pods as backends, or else those that still serve', () => {
    const ending = { ready: false, serving: true };
    expect(backends(['10.128.1.2', {}], ['10.128.1.3', ending])).toEqual([
      { address: '10.128.1.2', port: 8 },
    ]);
    expect(backends(['10.128.1.2', { ready: false }], ['10.128.1.3', ending])).toEqual([
      { address: '10.128.1.3', port: 8 },
    ]);
  });

  it('shares the port with one port for HTTP and one for TLS', () => {
    expect(
      want(
        { ports: [{ port: 22 }, { port: 8_443, appProtocol: 'https' }, { port: 3_000, name: 'http' }] },
        SHARED,
      ),
    ).toMatchObject({
      hostname: 'label.apps.test',
      ports: [
        { port: 3_000, shares: 'http' },
        { port: 8_443, shares: 'tls' },
      ],
    });
  });

  it.each<[object, object, object, RegExp]>([
    [{ ports: [{ port: 53, protocol: 'UDP' }] }, {}, {}, /only TCP/],
    [{ ports: Array.from({ length: 9 }, (_, port) => ({ port })) }, {}, {}, /at most 8 ports/],
    [{}, { 'service.beta.kubernetes.io/load-balancer-source-ranges': 'office' }, {}, /source ranges/],
    [{}, { 'ebbtide.dev/shared-port': 'yes' }, {}, /"true" or "false"/],
    [{}, SHARED, { lbSharedAddress: undefined }, /no load balancers on a shared port/],
    [{}, {}, { lbPorts: undefined }, /no load balancers with ports/],
  ])('is refused with %j %j %j', (spec, annotations, more, message) =>
    expect(want(spec, annotations, [], more).message).toMatch(message),
  );
});

describe("the gateway's ports", () => {
  const spec = (account: string, ...ports: [number, number?][]): any => ({
    account,
    ports: ports.map(([port, gatewayPort]) => ({ port, gatewayPort })),
  });

  it('stay with their Service while they are in the configured range', () => {
    const kept = keepPorts(
      spec('a', [80], [81], [82]).ports,
      spec('a', [80, 8_001], [81, 9_000]).ports,
      settings,
    );
    expect(kept.map(({ gatewayPort }) => gatewayPort)).toEqual([8_001, undefined, undefined]);
  });

  it("are allocated once each, with the Service's own port number if that is free", () => {
    expect(allocate(spec('a', [8_002], [80]), true, [spec('b', [80, 8_000])], settings)).toEqual(
      spec('a', [8_002, 8_002], [80, 8_001]),
    );
    expect(allocate(spec('a', [1], [2], [3]), true, [spec('b', [80, 8_000])], settings)).toMatchObject({
      reason: 'NoFreePort',
    });
  });

  it("count only against their own account's quota, which never removes an existing load balancer", () => {
    const others = [spec('a'), spec('a')];
    expect(allocate(spec('a'), true, others, settings)).toMatchObject({ reason: 'QuotaExceeded' });
    expect([
      allocate(spec('b'), true, others, settings),
      allocate(spec('a'), false, others, settings),
    ]).toEqual([spec('b'), spec('a')]);
  });
});
