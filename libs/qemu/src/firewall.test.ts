import { BlockList } from 'node:net';
import { describe, expect, it } from '@jest/globals';
import { hostRangesOf } from './host-ranges';
import { NAT, needsNat, nftablesOf, rulesOf, type Firewall } from './firewall';

const closed = hostRangesOf(
  [
    { addr_info: [{ local: '198.51.100.7', prefixlen: 28 }] },
    { addr_info: [{ local: '192.0.2.1', address: '192.0.2.2', prefixlen: 32 }] },
    {},
  ],
  [
    { dst: 'default', gateway: '192.0.2.3' },
    { dst: 'default', nexthops: [{ gateway: '192.0.2.4' }] },
    { dst: '128.0.0.0/1' },
    { dst: '192.0.2.128/25', gateway: '192.0.2.3' },
    { type: 'local', dst: '192.0.2.5' },
  ],
);
const WALL: Firewall = {
  egress: true,
  host: '10.214.0.1',
  open: ['10.214.0.1:8471'],
  closed,
  nameservers: [],
};

function isOpen(target: string, changes: Partial<Firewall> = {}) {
  const [address, port] = target.split(':') as [string, string];
  return rulesOf({ ...WALL, ...changes }).find(({ range, ports = '1-65535' }) => {
    const [[network, prefix = 32], [first, last = first]] = [range.split('/'), ports.split('-')];
    const list = new BlockList();
    list.addSubnet(network!, Number(prefix));
    return list.check(address) && Number(port) >= Number(first) && Number(port) <= Number(last);
  })!.open;
}

describe('the firewall', () => {
  it.each([
    ['the bidder, beside its issuer', '10.214.0.1:8470'],
    ['another guest', '10.214.0.3:8471'],
    ['loopback', '127.0.0.1:80'],
    ["the NAT's name for the host", '198.18.0.2:80'],
    ["the host's resolver, except for DNS", `${NAT.resolver}:80`],
    ['a LAN', '192.168.1.1:53'],
    ['a LAN', '172.31.255.255:80'],
    ['a carrier or overlay network', '100.100.100.200:80'],
    ['a metadata service', '169.254.169.254:80'],
    ['a metadata service', '168.63.129.16:80'],
    ['multicast', '239.255.255.250:1900'],
    ['broadcast', '255.255.255.255:67'],
    ["the host's public address", '198.51.100.7:22'],
    ['its public subnet', '198.51.100.15:22'],
    ['its end of a point-to-point link', '192.0.2.1:22'],
    ['the other end', '192.0.2.2:22'],
    ['its router', '192.0.2.3:22'],
    ['one of several routers', '192.0.2.4:22'],
    ['an address that it has by a route', '192.0.2.5:22'],
    ['a network that it has a route to', '192.0.2.200:22'],
  ])('closes %s, at %s', (_, target) => {
    expect(isOpen(target)).toBe(false);
  });

  it.each(['198.51.100.16:443', '192.0.2.6:443', '172.32.0.1:443', `${NAT.resolver}:53`])(
    'opens %s, only with egress',
    (target) => expect([isOpen(target), isOpen(target, { egress: false })]).toEqual([true, false]),
  );

  it('opens the issuer and what the provider allows, with or without egress', () => {
    const open = [...WALL.open, '192.168.1.0/24:8000-8100', '198.51.100.7'];
    const targets = ['10.214.0.1:8471', '192.168.1.9:8100', '198.51.100.7:22', '192.168.1.9:8101'];
    for (const egress of [true, false])
      expect(targets.map((target) => isOpen(target, { open, egress }))).toEqual([true, true, true, false]);
  });

  it("closes the host's resolver when others are named", () => {
    const targets = [`${NAT.resolver}:53`, '192.168.1.1:53', '192.168.1.1:80'];
    expect(targets.map((target) => isOpen(target, { nameservers: ['192.168.1.1'] }))).toEqual([
      false,
      true,
      false,
    ]);
  });

  it('needs a NAT only for what lies beyond the bridge', () => {
    const changes = [{}, { egress: false }, { egress: false, open: ['192.168.1.9'] }];
    expect(changes.map((change) => needsNat({ ...WALL, ...change }))).toEqual([true, false, true]);
  });

  it.each([
    '',
    'nas.lan',
    '::1',
    '10.0.0',
    '010.0.0.1',
    '10.0.0.0/33',
    '10.0.0.1:0',
    '10.0.0.1:65536',
    '10.0.0.1:9-8',
    '10.0.0.1 accept',
    '10.0.0.1\n',
  ])('lets no %j into its rules', (text) =>
    expect(() => nftablesOf({ ...WALL, open: [text] })).toThrow('is not an IPv4 address or range'),
  );
});
