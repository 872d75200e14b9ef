import { once } from 'node:events';
import { createServer, type AddressInfo } from 'node:net';
import { createInterface } from 'node:readline';
import { afterAll } from '@jest/globals';

/** Listens for SMTP on loopback until the test file ends, and keeps each message. */
export async function openMailbox() {
  const messages: { to: string; text: string }[] = [];
  const server = createServer((socket) => {
    let to = '';
    let lines: string[] | undefined;
    const answer = (text: string) => socket.write(`${text}\r\n`);
    answer('220 localhost');
    createInterface({ input: socket, crlfDelay: Infinity })
      .on('error', () => socket.destroy())
      .on('line', (line) => {
        if (lines && line !== '.') return lines.push(line);
        // Quoted-printable text ends a broken line with an equals sign.
        if (lines) messages.push({ to, text: lines.join('\n').replaceAll('=\n', '') });
        to = /^RCPT TO:<(.*)>/i.exec(line)?.[1] ?? to;
        lines = line === 'DATA' ? [] : undefined;
        return answer(lines ? '354 Go on' : line === 'QUIT' ? '221 Bye' : '250 OK');
      });
  });
  afterAll(() => void server.close());
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return { url: `smtp://127.0.0.1:${(server.address() as AddressInfo).port}`, messages };
}
