import { mkdirSync, rmSync } from 'node:fs';
import { listFolder } from '@ebbtide/files';
import { GUEST, type NodeSetup } from '@ebbtide/node-bundle';
import { run } from '@ebbtide/processes';
import { writeFiles } from '../system';
import { SECRET_HEADER } from './mirror';

/** containerd uses this folder for every registry that has none of its own. */
export const EVERY_REGISTRY = '_default';

/** What the agent changes in containerd for the cluster's own images. */
export class RuntimeImages {
  constructor(
    private readonly setup: NodeSetup,
    /** Resolves when the images of the bundle and of the provider's cache have been imported. */
    private readonly imported: Promise<unknown>,
  ) {}

  /** Has containerd ask the mirror first for these registries. It reads the files at each pull. */
  useMirror(registries: string[], url: string, secret: string): void {
    const hosts = `[host."${url}"]
  capabilities = ["pull", "resolve"]
  [host."${url}".header]
    ${SECRET_HEADER} = "${secret}"
`;
    mkdirSync(GUEST.registryHosts, { recursive: true, mode: 0o700 });
    for (const registry of registries)
      writeFiles({ [`${GUEST.registryHosts}/${registry}/hosts.toml`]: hosts });
    for (const registry of listFolder(GUEST.registryHosts))
      if (!registries.includes(registry)) rmSync(`${GUEST.registryHosts}/${registry}`, { recursive: true });
  }

  /** The digest of each name that containerd has. */
  async digests(): Promise<Map<string, string>> {
    const rows = (await this.ctr('list')).split('\n').map((row) => row.split(/\s+/));
    return new Map(rows.map(([name = '', , digest = '']) => [name, digest]));
  }

  /** The next pod then pulls the name, whatever its pull policy. Containers that are running keep their image. */
  async untag(names: string[]): Promise<void> {
    await this.ctr('remove', ...names);
  }

  private async ctr(...args: string[]): Promise<string> {
    await this.imported;
    return run(`${this.setup.bundle}/bin/ctr`, ['--namespace', 'k8s.io', 'images', ...args]);
  }
}
