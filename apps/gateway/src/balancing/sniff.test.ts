import { Duplex } from 'node:stream';
import { connect } from 'node:tls';
import { expect, it } from '@jest/globals';
import { sniff } from './sniff';

function clientHello(servername?: string) {
  return new Promise<Buffer>((resolve) => {
    const socket = new Duplex({
      read: () => undefined,
      write: (bytes) => resolve(bytes),
    });
    connect({ socket, servername });
  });
}

it("reads a real client's server name, once all of its hello has come, in several records too", async () => {
  const hello = await clientHello('App.Example.com');
  const expected = { protocol: 'tls', host: 'app.example.com' };
  expect(sniff(hello)).toEqual(expected);
  for (let length = 1; length < hello.length; length++)
    expect(sniff(hello.subarray(0, length))).toBeUndefined();
  const pieces = [hello.subarray(5, 6), hello.subarray(6, 100), hello.subarray(100)];
  const records = pieces.map((piece) => Buffer.from([22, 3, 1, piece.length >> 8, piece.length, ...piece]));
  expect(sniff(Buffer.concat(records))).toEqual(expected);
  expect(sniff(await clientHello())).toEqual({ protocol: 'tls', host: '' });
});

it.each([
  ['GET / HTTP/1.1\r\nHOST:  A.example.:8080 \r\n\r\n', 'a.example'],
  ['GET / HTTP/1.1\nx-host: b\nhost: a\n\nhost: c\n', 'a'],
  ['GET / HTTP/1.1\r\nhost: a\r\nhost: b\r\n\r\n', ''],
  ['GET / HTTP/1.0\r\n\r\n', ''],
  ['GET / HTTP/1.1\r\nhost: a\r\n', undefined],
])('takes %j to be for %j', (head, host) => expect(sniff(Buffer.from(head))?.host).toBe(host));
