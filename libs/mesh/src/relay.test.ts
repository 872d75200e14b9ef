import { Duplex, duplexPair } from 'node:stream';
import { setImmediate as turn } from 'node:timers/promises';
import { expect, it } from '@jest/globals';
import { framesOf, MAX_QUEUED_BYTES, packetsOf, readFrames } from './frames';
import { Relay } from './relay';

const packet = (text: string, length = 40) => Buffer.alloc(length, text);
/** `a1` is slot 1 of cluster `a`. */
const NODES = ['a1', 'a2', 'a3', 'b1', 'b4'];

function relayWith(other?: Relay) {
  const relay = new Relay({
    route: (sender, slot) =>
      NODES.includes(`${sender[0]}${slot}`)
        ? { to: `${sender[0]}${slot}`, from: Number(sender[1]) }
        : undefined,
    reach: async (node) => {
      if (!other?.holds(node)) throw new Error('no tunnel');
      const [near, far] = duplexPair();
      other.receive(node, far);
      return near;
    },
    passed: () => undefined,
  });
  const join = (name: string) => {
    const [near, far] = duplexPair();
    relay.attach(name, far);
    const heard: [number, string][] = [];
    readFrames(near, (slot, frame) =>
      heard.push(...packetsOf(frame).map((each): [number, string] => [slot, String(each.subarray(0, 1))])),
    );
    return {
      heard,
      send: (slot: number, ...packets: Buffer[]) =>
        framesOf(slot, packets).forEach((frame) => near.write(frame)),
    };
  };
  return { relay, join };
}

const settle = async () => {
  for (let count = 0; count < 20; count++) await turn();
};

it('leaves out a packet that is longer than its frame', () => {
  expect([...packetsOf(Buffer.from([0, 0, 0, 3, 1, 1, 48]))]).toEqual([]);
});

it("names the true sender, and delivers only within the sender's own cluster", async () => {
  const { join } = relayWith();
  const [a1, a2, b1, b4] = ['a1', 'a2', 'b1', 'b4'].map(join);
  a2!.send(1, packet('x'));
  a2!.send(4, packet('y'));
  await settle();
  expect([a1, a2, b1, b4].map((node) => node!.heard)).toEqual([[[2, 'x']], [], [], []]);
});

it('passes even the first packet on to the replica that holds its receiver', async () => {
  const far = relayWith();
  const [sender, receiver] = [relayWith(far.relay).join('a1'), far.join('a2')];
  sender.send(2, packet('x'));
  await settle();
  sender.send(2, packet('y'));
  await settle();
  expect(receiver.heard).toEqual([
    [1, 'x'],
    [1, 'y'],
  ]);
});

it('drops what a slow reader does not take, and stalls no other', async () => {
  const { relay, join } = relayWith();
  const stuck = new Duplex({ read: () => undefined, write: () => undefined });
  relay.attach('a3', stuck);
  const [sender, quick] = [join('a1'), join('a2')];
  for (let count = 0; count < 200; count++) sender.send(3, packet('x', 60_000));
  sender.send(2, packet('y'));
  await settle();
  expect(quick.heard).toEqual([[1, 'y']]);
  expect(stuck.writableLength).toBeGreaterThan(MAX_QUEUED_BYTES / 2);
  expect(stuck.writableLength).toBeLessThan(MAX_QUEUED_BYTES + 2 ** 17);
});
