import { spawn } from 'node:child_process';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { run } from '@ebbtide/processes';
import { ensureRegistryTools } from '@ebbtide/toolchain';
import { until } from '../until';

export interface Registry extends Disposable {
  /** Runs `skopeo copy` from a source such as `oci-archive:FILE`. */
  push(source: string): Promise<unknown>;
  empty(): void;
}

/** Starts Debian's registry on the loopback interface, without TLS or authentication. */
export async function startRegistry(folder: string, signal: AbortSignal): Promise<Registry> {
  const tools = await ensureRegistryTools();
  const [data, file] = [join(folder, 'registry'), join(folder, 'registry.json')];
  const config = {
    version: '0.1',
    storage: { filesystem: { rootdirectory: data } },
    http: { addr: '127.0.0.1:0' },
  };
  fs.writeFileSync(file, JSON.stringify(config));
  const registry = spawn(tools['docker-registry'], ['serve', file], { stdio: ['ignore', 'ignore', 'pipe'] });
  let host: string | undefined;
  registry.stderr.on(
    'data',
    (text: Buffer) => (host ??= /listening on ([\d.:]+)/.exec(text.toString())?.[1]),
  );
  await until('the registry to listen', () => host !== undefined, signal, 50).catch((error: unknown) => {
    registry.kill();
    throw error;
  });
  const destination = `docker://${host ?? ''}/app:1`;
  return {
    push: (source) => run(tools.skopeo, ['copy', '--dest-tls-verify=false', source, destination], { signal }),
    empty: () => fs.rmSync(data, { recursive: true, force: true }),
    [Symbol.dispose]: () => void registry.kill(),
  };
}
