import { join } from 'node:path';
import { allOf } from '@ebbtide/concurrency';
import { ensureLayer, programs, type Image } from '@ebbtide/images';
import { CONTROL_PLANE_PROGRAMS } from '@ebbtide/settings';
import { cacheDir, ensureStackPrograms } from '@ebbtide/toolchain';

/** In place of the makers' images, which can't be pulled offline. Each has its program where theirs has. */
export async function buildStandIns(externalSecrets: string): Promise<Omit<Image, 'tag'>[]> {
  const local = await ensureStackPrograms();
  const onPath = [...CONTROL_PLANE_PROGRAMS, 'etcd', 'vault'] as const;
  const parts: [name: string, path: string, from: string, isEntrypoint?: true][] = [
    ...onPath.map((name): [string, string, string] => [name, `usr/local/bin/${name}`, local[name]]),
    ['nats', 'nats-server', local['nats-server'], true],
    ['external-secrets', 'bin/external-secrets', externalSecrets, true],
  ];
  return allOf(parts.map((part) => standIn(...part)));
}

export async function standIn(
  name: string,
  path: string,
  from: string,
  isEntrypoint?: true,
): Promise<Omit<Image, 'tag'>> {
  const layer = await ensureLayer(join(cacheDir(), 'layers'), await programs({ [path]: from }), {
    compress: false,
  });
  return { name, layers: [layer], config: { Entrypoint: isEntrypoint && [`/${path}`] } };
}
