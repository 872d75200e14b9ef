import * as fs from 'node:fs';
import { basename, dirname, join, relative } from 'node:path';
import { allOf } from '@ebbtide/concurrency';
import { documentsOf, ensureLayer, programs, writeArchive, type Contents, type Image } from '@ebbtide/images';
import { run } from '@ebbtide/processes';
import { cacheDir, ensureStackPrograms, ensureTestTools } from '@ebbtide/toolchain';

const REGISTRY = 'ebbtide.local';
const PROGRAMS = ['initdb', 'postgres', 'pg_ctl', 'psql', 'pg_isready', 'pg_amcheck'];
/** initdb loads the last two. */
const MODULES = ['amcheck', 'plpgsql', 'dict_snowball'];

/**
 * Debian's PostgreSQL and a busybox, as an archive that `ctr images import` takes. It runs as `postgres`, uid 999.
 * `bin` is a folder on this machine with `psql` and `pg_amcheck`.
 */
export async function postgresImage(): Promise<{ name: string; archive: string; bin: string }> {
  const tools = await ensureTestTools();
  // The package is unpacked at <root>/usr/lib/postgresql/<major>/bin.
  const home = join(tools['postgres']!, '../..');
  const [root, major] = [join(home, '../../../..'), basename(home)];
  const [lib, share] = [`usr/lib/postgresql/${major}`, `usr/share/postgresql/${major}`];
  const contents: Contents = {
    ...(await baseSystem()),
    ...(await programs({
      ...Object.fromEntries(PROGRAMS.map((name) => [`${lib}/bin/${name}`, tools[name]!])),
      ...Object.fromEntries(MODULES.map((name) => [`${lib}/lib/${name}.so`, join(home, `lib/${name}.so`)])),
    })),
    ...filesIn(root, share, /^(man|contrib)\/|^extension\/(?!amcheck|plpgsql)/),
    ...filesIn('/', 'usr/share/zoneinfo', /^(posix\/|right\/|localtime$)/),
    // Where Debian's build puts its socket.
    'var/run/postgresql': { link: '/tmp' },
  };
  const cache = join(cacheDir(), 'layers');
  const image: Image = {
    name: 'postgres',
    tag: '1',
    layers: await allOf([
      ensureLayer(cache, contents),
      ensureLayer(cache, { tmp: 'folder' }, { mode: '1777' }),
    ]),
    config: { Cmd: ['postgres'], Env: [`PATH=/${lib}/bin:/bin`], User: '999:999' },
  };
  const digest = documentsOf(image).manifest.digest.replace('sha256:', '');
  const archive = join(cacheDir(), 'test-images', `postgres-${digest.slice(0, 16)}.tar`);
  if (!fs.existsSync(archive)) await writeArchive(archive, REGISTRY, image);
  return { name: `${REGISTRY}/${image.name}:${image.tag}`, archive, bin: dirname(tools['psql']!) };
}

async function baseSystem(): Promise<Contents> {
  const { busybox } = await ensureStackPrograms();
  const applets = (await run(busybox, ['--list'])).trim().split('\n');
  return {
    ...Object.fromEntries(applets.map((name) => [`bin/${name}`, { link: 'busybox' }])),
    'bin/busybox': { from: busybox },
    'etc/passwd': { text: 'root:x:0:0:root:/:/bin/sh\npostgres:x:999:999:postgres:/tmp:/bin/sh\n' },
    'etc/group': { text: 'root:x:0:\npostgres:x:999:\n' },
  };
}

/** The files and links below `root/folder`, at `folder` in the image. */
function filesIn(root: string, folder: string, leftOut: RegExp): Contents {
  const contents: Contents = {};
  for (const entry of fs.readdirSync(join(root, folder), { recursive: true, withFileTypes: true })) {
    const from = join(entry.parentPath, entry.name);
    const path = relative(join(root, folder), from);
    if (entry.isDirectory() || leftOut.test(path)) continue;
    contents[`${folder}/${path}`] = entry.isSymbolicLink() ? { link: fs.readlinkSync(from) } : { from };
  }
  return contents;
}
