import { GrantRequest, OWNER_GRANT } from '@ebbtide/sdk';
import { signedIn } from '../gateway';
import { isData, printData, progress, type OutputOptions } from '../output';
import type { YesOptions } from '../prompts';
import { plainLines } from '../text';
import { configPaths } from './config-file';
import { accessIn } from './entries';
import { merge, readAll } from './merge';
import { personalKubeconfig } from './personal';
import { YamlText } from './yaml-text';

export interface Options extends GrantRequest, OutputOptions, YesOptions {
  merge?: boolean;
}

/** A signed-in person gets a kubeconfig with short-lived tokens. A script with EBB_TOKEN has no sign-in to renew them with. */
async function issue(cluster: string, { name, role, ttl }: Options): Promise<string> {
  const target = await signedIn();
  const isPersonal = (name ?? role ?? ttl) === undefined && (target.installation || cluster.includes('@'));
  if (isPersonal) return personalKubeconfig(target, cluster);
  const kubeconfig = await target.gateway.kubeconfig(cluster, { name, role, ttl });
  if (name && !ttl) {
    const grant = (await target.gateway.listGrants(cluster)).find((each) => each.name === name);
    if (grant?.expiresAt)
      progress(
        `Grant ${name} exists already, and ends at ${grant.expiresAt}. For another lifetime, revoke it first or pick another name.`,
      );
  }
  return kubeconfig;
}

export async function printGrant(cluster: string, options: Options): Promise<void> {
  const kubeconfig = await issue(cluster, options);
  if (isData(options)) printData(new YamlText(kubeconfig).value, options);
  else process.stdout.write(plainLines(kubeconfig));
}

export async function mergeGrant(cluster: string, options: Options): Promise<void> {
  const paths = configPaths(process.env);
  // Read them first, so that no grant is created for a merge that would fail.
  readAll(paths);
  const grant = options.name ?? OWNER_GRANT;
  const issued = new YamlText(await issue(cluster, options));
  const access = accessIn(issued, grant === OWNER_GRANT ? cluster : `${grant}@${cluster}`, grant);
  const { file, context, current, exposed } = await merge(paths, access);
  progress(`Context ${context} is in ${file}.`);
  progress(current ? 'It is the current one.' : `To switch to it: kubectl config use-context ${context}`);
  if (exposed && access.token)
    progress(`Other users can read ${file}, and with it the token. \`chmod 600\` stops that.`);
  printData({ file, context, current }, options);
}
