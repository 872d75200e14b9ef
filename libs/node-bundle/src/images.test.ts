import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { run } from '@ebbtide/processes';
import { ensureStackPrograms } from '@ebbtide/toolchain';
import { afterAll, describe, expect, it } from '@jest/globals';
import { writeBusyboxImage } from './images';

const { busybox, bwrap, coredns } = await ensureStackPrograms();
const work = fs.mkdtempSync(join(tmpdir(), 'busybox-image-'));
const root = join(work, 'root');
afterAll(() => fs.rmSync(work, { recursive: true }));

await writeBusyboxImage(join(work, 'image.tar'), busybox, { name: 'test:1', command: ['/bin/sh'] });
fs.mkdirSync(join(root, 'dev'), { recursive: true });
await run('tar', ['-xf', join(work, 'image.tar'), '-C', work, 'layer.tar']);
await run('tar', ['-xf', join(work, 'layer.tar'), '-C', root]);
const FILES = {
  'etc/hosts': '127.0.0.1 own\n',
  'etc/resolv.conf': 'search svc.test\nnameserver 127.0.0.1\n',
  'root/index.html': 'hello\n',
};
for (const [path, content] of Object.entries(FILES)) fs.writeFileSync(join(root, path), content);

const COREFILE = '.:53 {\nbind 127.0.0.1\nhosts {\n127.0.0.1 web.svc.test\n}\n}\n';
fs.writeFileSync(join(work, 'Corefile'), COREFILE);

/** Port 80 serves a page, and port 81 takes connections and says nothing. */
const SERVERS = `"$COREDNS" -conf ../Corefile >/dev/null 2>&1 &
chroot . httpd -p 80 -h /root
nc -ll -p 81 -e sleep 600 &
for _ in $(seq 200); do
  [ "$(netstat -ltun 2>/dev/null | grep -cE ':(53|80|81) ')" = 4 ] && break
  sleep 0.1
done`;

/** With nothing but the image's files, in a network of its own. */
function inImage(script: string) {
  return run(bwrap, [
    ...'--unshare-all --die-with-parent --uid 0 --cap-add ALL --ro-bind / / --proc /proc --dev /dev'.split(
      ' ',
    ),
    ...['--dev', join(root, 'dev'), '--chdir', root],
    ...['--setenv', 'PATH', `${root}/bin:/bin`, '--setenv', 'COREDNS', coredns],
    ...[busybox, 'sh', '-c', `${SERVERS}\nchroot . /bin/sh -c "$0" 2>&1; echo "=$?"`, script],
  ]);
}

describe('the busybox image', () => {
  it.each([
    ['wget -T60 -qO- http://127.0.0.1', /^hello\n=0/],
    ['wget -T 60 -t 1 -qO- http://own', /^hello\n=0/],
    ['wget --timeout=60 -qO- http://web', /^hello\n=0/],
    ['wget -T1 -qO- http://127.0.0.1:81', /timed out\n=1\n/],
    ['wget -T60 -qO- http://127.0.0.1:82', /Connection refused\n=1\n/],
    [String.raw`printf 'GET / HTTP/1.0\r\n\r\n' | nc -w 60 web 80`, /hello\n=0/],
    ['nc -w 60 127.0.0.1 82', /Connection refused\n=1\n/],
    ['timeout 1 sleep 600', /=143/],
    ['nslookup web.svc.test', /web.svc.test\nAddress: 127.0.0.1\n+=0/],
  ])('runs %s', async (script, expected) => {
    expect(await inImage(script)).toMatch(expected);
  });
});
