import { describe, expect, it } from '@jest/globals';
import { isDirect } from './prober';
import { changeBetween, changed, directEndpoint, parseAnnouncement, rosterOf } from './roster';

const key = (fill: number) => Buffer.alloc(32, fill).toString('base64');

describe('an announcement', () => {
  it("can't name a slot or a range", () => {
    const line = JSON.stringify({ publicKey: key(1), outer: '8.8.8.8:1', slot: 7, podCidr: '10.128.7.0/24' });
    expect(parseAnnouncement(line)).toEqual({ publicKey: key(1), outer: '8.8.8.8:1' });
  });

  it.each([
    { publicKey: key(0) },
    { publicKey: key(1).replace('E=', 'F=') },
    { publicKey: `${key(1)}\n` },
    { publicKey: key(1), outer: 'example.com:1' },
    { publicKey: key(1), outer: '8.8.8.8:65536' },
    { publicKey: key(1), outer: ['8.8.8.8:1'] },
    { publicKey: key(1), inner: '10.0.0.1; reboot' },
    null,
  ])('is refused as %j', (value) => expect(parseAnnouncement(JSON.stringify(value))).toBeUndefined());
});

describe('a roster', () => {
  const peer = (slot: number, fill = slot, outer?: string) => ({ slot, publicKey: key(fill), outer });

  it("leaves out a node that announces another's key", () => {
    const members = [
      { peer: peer(1, 2), since: 20 },
      { peer: peer(2), since: 10 },
    ];
    for (const order of [members, members.toReversed()]) expect([...rosterOf(order).keys()]).toEqual([2]);
  });

  it('is sent as what has changed', () => {
    const of = (...peers: ReturnType<typeof peer>[]) => new Map(peers.map((each) => [each.slot, each]));
    const [before, after] = [
      of(peer(1), peer(2), peer(3), peer(4)),
      of(peer(1), peer(2, 9), peer(3, 3, '8.8.8.8:1'), peer(5)),
    ];
    const change = changeBetween(before, after);
    expect([change.put.map(({ slot }) => slot), change.drop]).toEqual([[2, 3, 5], [4]]);
    expect(changed(before, change)).toEqual(after);
  });
});

describe('a direct path', () => {
  it.each([
    ['8.8.8.8:1', '9.9.9.9:2', '192.168.1.3', '9.9.9.9:2'],
    ['8.8.8.8:1', '8.8.8.8:2', '192.168.1.3', '192.168.1.3:7'],
    ['8.8.8.8:1', '8.8.8.8:2', '192.168.1.2', '8.8.8.8:2'],
    ['8.8.8.8:1', '8.8.8.8:2', '169.254.169.254', '8.8.8.8:2'],
    ['8.8.8.8:1', '192.168.1.9:2', undefined, undefined],
    [undefined, '192.168.1.9:2', undefined, undefined],
    ['172.16.0.1:1', '172.16.0.9:2', undefined, '172.16.0.9:2'],
    ['172.16.0.1:1', '127.0.0.1:2', undefined, undefined],
    ['8.8.8.8:1', undefined, '192.168.1.3', undefined],
  ])('from %s to %s, which is %s inside, is tried at %s', (own, outer, inner, expected) => {
    const self = { publicKey: key(1), outer: own, inner: '192.168.1.2' };
    expect(directEndpoint(self, { publicKey: key(2), outer, inner }, 7)).toBe(expected);
  });

  it('outlasts two lost probes, but not three, nor the loss of all long ones', () => {
    const heard = [{ any: 97, full: 90 }, { any: 96, full: 96 }, { any: 100, full: 88 }, undefined];
    expect(heard.map((each) => isDirect(each, 100))).toEqual([true, false, false, false]);
  });
});
