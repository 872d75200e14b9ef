// Both ends of the traffic that is measured. It is a program of its own, so that it can run in a pod's network.
//   serve                     takes a stream on port 9000, a brief one on 9002, connections on 9001 and HTTP on 8080
//   send HOST PORT            prints the bytes a second that arrived
//   connect HOST PORT         prints the new connections a second
//   ask HOST PORT [NAME]      prints the answers a second to requests with NAME as their Host header
import { once } from 'node:events';
import * as http from 'node:http';
import { connect, createServer } from 'node:net';
import { text } from 'node:stream/consumers';

const LONG = { warmUpMs: 1_000, measuredMs: 4_000 };
/** Sides that take brief turns meet the same noise from the machine's other users. */
const BRIEF = { warmUpMs: 250, measuredMs: 750 };
const CONNECTIONS = 32;
const LIFE_MS = 900_000;

const [role, host = '', port = '', name = host] = process.argv.slice(2);

/** A second's worth of what `count` gains after the warm-up. */
async function rateOf(count: () => number, { warmUpMs, measuredMs } = LONG): Promise<number> {
  const at = (ms: number): Promise<[number, number]> =>
    new Promise((resolve) => setTimeout(() => resolve([count(), performance.now()]), ms));
  const [[first, start], [last, end]] = await Promise.all([at(warmUpMs), at(warmUpMs + measuredMs)]);
  return ((last - first) / (end - start)) * 1_000;
}

function serve(): void {
  for (const [streamPort, length] of [
    [9_000, LONG],
    [9_002, BRIEF],
  ] as const)
    createServer((socket) => {
      socket.on('error', () => undefined).resume();
      void rateOf(() => socket.bytesRead, length).then((rate) => socket.end(String(rate)));
    }).listen(streamPort);
  createServer((socket) => socket.on('error', () => undefined).write('.')).listen(9_001);
  http.createServer((_, response) => response.end('ok')).listen(8_080);
  setTimeout(() => process.exit(), LIFE_MS);
}

async function send(): Promise<string> {
  const socket = connect({ host, port: Number(port) });
  const chunk = Buffer.alloc(2 ** 18);
  const fill = (): void => void (socket.write(chunk) && fill());
  socket.on('drain', fill).once('connect', fill);
  return String((await once(socket, 'data'))[0]);
}

function ask(): Promise<number> {
  const agent = new http.Agent({ keepAlive: true });
  let answers = 0;
  const keepAsking = async (): Promise<void> => {
    for (;;) {
      const [response] = (await once(
        http.get({ host, port, agent, headers: { host: name } }),
        'response',
      )) as [http.IncomingMessage];
      if ((await text(response)) !== 'ok') throw new Error('The back end gave a wrong answer.');
      answers++;
    }
  };
  for (let count = 0; count < CONNECTIONS; count++) void keepAsking();
  return rateOf(() => answers);
}

function connectOften(): Promise<number> {
  let connections = 0;
  const keepConnecting = async (): Promise<void> => {
    for (; ; connections++) {
      const socket = connect({ host, port: Number(port) });
      await once(socket, 'data');
      // A reset leaves nothing in TIME_WAIT, which would use up the ports.
      socket.resetAndDestroy();
    }
  };
  for (let count = 0; count < CONNECTIONS; count++) void keepConnecting();
  return rateOf(() => connections, BRIEF);
}

if (role === 'serve') serve();
else
  process.stdout.write(
    String(await (role === 'send' ? send() : role === 'connect' ? connectOften() : ask())),
    () => process.exit(),
  );
