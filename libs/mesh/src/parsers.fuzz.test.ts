import { EventEmitter } from 'node:events';
import { isIPv4 } from 'node:net';
import type { Readable } from 'node:stream';
import { expect } from '@jest/globals';
import * as fc from 'fast-check';
import { chunkSizes, cut, fuzz, mutatedBytes, mutatedJson, mutatedText } from '#fuzz';
import { framesOf, packetsOf, readFrames } from './frames';
import { parseAnnouncement } from './roster';
import { bindingResponse, mappedAddress } from './stun';

function framesIn(chunks: Buffer[]) {
  const [stream, frames] = [new EventEmitter(), [] as { slot: number; frame: Buffer }[]];
  readFrames(stream as Readable, (slot, frame) => frames.push({ slot, frame }));
  for (const chunk of chunks) stream.emit('data', chunk);
  return frames;
}
const packets = (max: number) =>
  fc
    .array(fc.integer({ min: 1, max }), { maxLength: 8 })
    .map((sizes) => sizes.map((size, index) => Buffer.alloc(size, `${index}ab`)));

fuzz(
  'frames carry any packets whole, however the stream is cut',
  fc.tuple(fc.nat(65_535), packets(65_507), chunkSizes),
  ([slot, sent, sizes]) => {
    const frames = framesIn(cut(Buffer.concat([...framesOf(slot, sent)]), sizes));
    const read = frames.flatMap((each) => (each.slot === slot ? [...packetsOf(each.frame)] : []));
    expect(read.map(String)).toEqual(sent.map(String));
  },
  30,
);

const streams = fc
  .array(packets(20), { maxLength: 4 })
  .map((all) => Buffer.concat(all.flatMap((each, slot) => [...framesOf(slot, each)])));

fuzz(
  'mutated frames are read alike however they are cut, and give only whole packets',
  fc.tuple(mutatedBytes(streams), chunkSizes),
  ([bytes, sizes]) => {
    const frames = framesIn(cut(bytes, sizes));
    expect(JSON.stringify(frames)).toBe(JSON.stringify(framesIn([bytes])));
    for (const { slot, frame } of frames) {
      const body = Buffer.concat([...framesOf(slot, [...packetsOf(frame)])]).toString('hex', 4);
      expect(frame.toString('hex', 4, 4 + body.length / 2)).toBe(body);
    }
  },
);

const request = Buffer.from('000100002112a442b7e7a701bc34d686fa87dfae', 'hex');
const senders = fc.record({ host: fc.ipV4(), port: fc.integer({ min: 1, max: 65_535 }) });

fuzz(
  'STUN answers only a request, and tells its sender',
  fc.tuple(mutatedBytes(fc.constant(request)), senders),
  ([bytes, sender]) => {
    expect(mappedAddress(bindingResponse(request, sender)!, request)).toEqual(sender);
    const response = bindingResponse(bytes, sender);
    if (!response) return;
    expect(bytes.toString('hex', 0, 8)).toMatch(/^0001....2112a442$/);
    expect(mappedAddress(response, bytes)).toEqual(sender);
  },
);

const SOFTWARE = Buffer.from('802200036f6e6500', 'hex');
const attributesOf = (sender: { host: string; port: number }) =>
  Buffer.concat([SOFTWARE, bindingResponse(request, sender)!.subarray(20), SOFTWARE]);

fuzz('a STUN answer gives its address from among other attributes', senders, (sender) => {
  const response = Buffer.concat([request, attributesOf(sender)]);
  response.writeUInt32BE(0x0101_0000 + response.length - request.length);
  expect(mappedAddress(response, request)).toEqual(sender);
});

fuzz(
  'a mutated STUN answer gives an address only from a whole attribute',
  mutatedBytes(senders.map(attributesOf)),
  (body) => {
    const response = Buffer.concat([request, body]);
    response.writeUInt32BE(0x0101_0000 + body.length);
    const address = mappedAddress(response, request);
    if (!address) return;
    const value = bindingResponse(request, address)!.toString('hex', 25);
    expect(body.toString('hex')).toMatch(new RegExp(`00200008..${value}`));
  },
  200,
);

const announcement = fc.constant({
  publicKey: Buffer.alloc(32, 7).toString('base64'),
  outer: '203.0.113.7:51820',
  inner: '10.0.0.2',
});

fuzz(
  'an announcement that is not mutated is read whole',
  announcement,
  (value) => {
    expect(parseAnnouncement(JSON.stringify(value))).toEqual(value);
  },
  1,
);

fuzz(
  'a mutated announcement is refused, or has only a key and addresses',
  fc.oneof(
    mutatedJson(announcement).map((value) => JSON.stringify(value)),
    mutatedText(announcement.map((value) => JSON.stringify(value))),
  ),
  (line) => {
    const read = parseAnnouncement(line);
    if (!read) return;
    const { publicKey, outer = '192.0.2.1:1', inner = '192.0.2.1', ...more } = read;
    const [host = '', port] = outer.split(':');
    expect(Buffer.alloc(32, publicKey, 'base64').toString('base64')).toBe(publicKey);
    expect(outer).toBe(`${host}:${Number(port) & 0xffff || 1}`);
    expect([isIPv4(host), typeof inner, isIPv4(inner), more]).toEqual([true, 'string', true, {}]);
  },
  200,
);
