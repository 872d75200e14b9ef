// Does the set-up that a Helm template can't: it generates the keys, which would change at each rendering, and
// initialises the bundled etcd and vault. All of it is safe to repeat, and to run twice at once.
import { readFileSync } from 'node:fs';
import type { PublicNames } from '@ebbtide/chart';
import { Clock } from '@ebbtide/clock';
import { KubeClient, loadKubeconfig } from '@ebbtide/controller-kit';
import { EtcdAdmin } from '@ebbtide/etcd';
import { issue } from '@ebbtide/pki';
import { Health, Log } from '@ebbtide/service';
import { listen } from '@ebbtide/sockets';
import { Keys, type InstallationKeys } from './keys';
import { BundledVault } from './vault';

/** Written by the chart. A URL is there only if that part is bundled. */
interface Config extends PublicNames {
  kubeconfig: string;
  opsPort: number;
  namespace: string;
  etcdUrl?: string;
  vaultUrl?: string;
}

const KEYS_MS = 60_000;
/** A restarted vault stays sealed until the next check. */
const VAULT_MS = 2_000;

const config = JSON.parse(readFileSync(process.argv[2] ?? '', 'utf8')) as Config;
const { namespace, etcdUrl, vaultUrl } = config;
const log = new Log('keeper', 'info');
const health = new Health('keeper', log);
const api = new KubeClient(loadKubeconfig(config.kubeconfig));
const keys = new Keys(api, namespace, config, log, new Clock());
const firstKeys = Promise.withResolvers<InstallationKeys>();

health.probe('keys', KEYS_MS, () => keys.reconcile().then(firstKeys.resolve));
if (etcdUrl)
  health.probe('etcd', KEYS_MS, async () => {
    const { authority, etcdPassword: password } = await firstKeys.promise;
    const credential = await issue(authority('etcd'), { organizations: ['ebbtide-keeper'], usage: 'client' });
    const etcd = new EtcdAdmin({ endpoint: etcdUrl, ca: authority('etcd').cert, ...credential, password });
    await etcd.enableAuthentication();
  });
const vault = vaultUrl && new BundledVault(api, namespace, vaultUrl, log);
const vaultCa = firstKeys.promise.then(({ authority }) => authority('internal').cert);
if (vault) health.probe('vault', VAULT_MS, async () => vault.reconcile(await vaultCa));

await listen(health.createServer(), { host: '0.0.0.0', port: config.opsPort });
health.stage = 'serving';
// The vault returns its keys only once, so they must be stored before this process exits.
process.on('SIGTERM', () => void Promise.allSettled([vault && vault.inProgress]).then(() => process.exit(0)));
