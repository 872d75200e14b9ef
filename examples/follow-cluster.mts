// Creates a cluster with the SDK, follows its events until it is Ready, and then deletes it.
import { readFileSync } from 'node:fs';
import { GatewayClient, messageOf } from '@ebbtide/sdk';

async function main(name: string): Promise<void> {
  const { EBB_URL: url, EBB_TOKEN: token, EBB_CA_FILE: caFile } = process.env;
  if (!url || !token) throw new Error('Set EBB_URL and EBB_TOKEN, as `ebb local env` does.');
  const gateway = new GatewayClient({ url, token, ca: caFile ? readFileSync(caFile, 'utf8') : undefined });

  // The TTL deletes the cluster if this program is stopped before it does.
  await gateway.createCluster({ name, maxNodes: 1, ttl: '15m' });
  let phase;
  for await (const change of gateway.watchCluster(name)) {
    if (change.type === 'deleted') console.log(`${name} is deleted`);
    if (change.type !== 'cluster' || change.cluster.status.phase === phase) continue;
    phase = change.cluster.status.phase;
    console.log(`${name} is ${phase}`);
    if (phase === 'Ready') await gateway.deleteCluster(name);
  }
}

await main(process.argv[2] ?? 'from-the-sdk').catch((error: unknown) => {
  console.error(messageOf(error));
  process.exitCode = 1;
});
