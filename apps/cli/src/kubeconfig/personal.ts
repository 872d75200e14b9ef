import { parseClusterAddress } from '@ebbtide/sdk';
import { which } from '@ebbtide/toolchain';
import { dump } from 'js-yaml';
import type { signedIn } from '../gateway';
import { API_VERSION } from './plugin';

/** A kubeconfig that holds no secret: kubectl runs `ebb credential`. */
export async function personalKubeconfig(
  { gateway, installation }: Awaited<ReturnType<typeof signedIn>>,
  address: string,
): Promise<string> {
  const { server, ca, owner } = await gateway.credential(address);
  const [command = '', ...before] = which('ebb') ? ['ebb'] : [process.execPath, process.argv[1] ?? ''];
  const config = process.env['EBB_CONFIG'];
  const exec = {
    apiVersion: API_VERSION,
    command,
    // Name the owner by DID, since a handle can change.
    args: [
      ...before,
      'credential',
      `${parseClusterAddress(address)?.name ?? address}@${owner}`,
      ...(installation ? [`--installation=${installation}`] : []),
    ],
    env: config ? [{ name: 'EBB_CONFIG', value: config }] : undefined,
    interactiveMode: 'Never',
    installHint: 'This kubeconfig gets its tokens from ebb, which must be on PATH.',
  };
  const kubeconfig = {
    apiVersion: 'v1',
    kind: 'Config',
    clusters: [{ name: address, cluster: { server, 'certificate-authority-data': ca && btoa(ca) } }],
    users: [{ name: address, user: { exec } }],
    contexts: [{ name: address, context: { cluster: address, user: address } }],
    'current-context': address,
  };
  return dump(kubeconfig, { lineWidth: -1 });
}
