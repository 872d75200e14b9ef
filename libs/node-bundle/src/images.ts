import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { sha256OfFile } from '@ebbtide/files';
import { run } from '@ebbtide/processes';

/** With these flags, the same files always give the same archive. */
export const REPRODUCIBLE_TAR = ['--sort=name', '--mtime=@0', '--owner=0', '--group=0', '--numeric-owner'];

/** Makes the file modes independent of the builder's umask. */
export const FIXED_MODES = '--mode=a+rX,u+w,go-w,a-st';

const FOLDER_MODES = { '': 0o755, bin: 0o755, etc: 0o755, root: 0o700, tmp: 0o1777 };

/** Writes a container image that holds a static busybox, as an archive that containerd imports. */
export async function writeBusyboxImage(
  file: string,
  busybox: string,
  image: { name: string; command: string[] },
): Promise<void> {
  using temporary = fs.mkdtempDisposableSync(join(tmpdir(), 'ebbtide-image-'));
  const work = temporary.path;
  const root = join(work, 'root');
  for (const [folder, mode] of Object.entries(FOLDER_MODES)) {
    fs.mkdirSync(join(root, folder));
    fs.chmodSync(join(root, folder), mode);
  }
  fs.copyFileSync(busybox, join(root, 'bin/busybox'));
  const applets = (await run(busybox, ['--list'])).trim().split('\n');
  for (const applet of applets)
    if (applet !== 'busybox') fs.symlinkSync('busybox', join(root, 'bin', applet));
  fs.writeFileSync(
    join(root, 'etc/passwd'),
    'root:x:0:0:root:/root:/bin/sh\nnobody:x:65534:65534:nobody:/:/bin/false\n',
    { mode: 0o644 },
  );
  fs.writeFileSync(join(root, 'etc/group'), 'root:x:0:\nnobody:x:65534:\n', { mode: 0o644 });
  await run('tar', [...REPRODUCIBLE_TAR, '--mode=a+rX', '-C', root, '-cf', join(work, 'layer.tar'), '.']);

  const config = {
    architecture: process.arch === 'x64' ? 'amd64' : process.arch,
    os: 'linux',
    config: { Env: ['PATH=/bin'], Cmd: image.command },
    rootfs: { type: 'layers', diff_ids: [`sha256:${await sha256OfFile(join(work, 'layer.tar'))}`] },
  };
  fs.writeFileSync(join(work, 'config.json'), JSON.stringify(config));
  fs.writeFileSync(
    join(work, 'manifest.json'),
    JSON.stringify([{ Config: 'config.json', RepoTags: [image.name], Layers: ['layer.tar'] }]),
  );
  fs.mkdirSync(dirname(file), { recursive: true });
  const members = ['manifest.json', 'config.json', 'layer.tar'];
  await run('tar', [...REPRODUCIBLE_TAR, FIXED_MODES, '-C', work, '-cf', file, ...members]);
}
