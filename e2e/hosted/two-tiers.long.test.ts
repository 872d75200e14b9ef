import { readFileSync } from 'node:fs';
import { afterAll, it } from '@jest/globals';
import { twoTierCycles } from '../ingress/two-tiers';
import { TestCluster } from '../support/cluster';
import { Hosted } from '../support/hosted';
import { postgresImage } from '../support/postgres-image';
import { patient } from '../support/shell';

const hosted = await Hosted.open();
/** Every new guest imports the images of this folder, which is on the read-only root file system of the bidder. */
const IMAGE = '/app/guest-cache/images/postgres.tar';
let cluster: TestCluster<Hosted> | undefined;

afterAll(async () => {
  await cluster?.delete();
  await hosted.inBidder(`rm -f ${IMAGE}`);
});

it(
  'a web tier and PostgreSQL hibernate and wake ten times, with no failed request, lost commit or edited workload',
  async () => {
    const { archive } = await postgresImage();
    await hosted.inBidder(`mount -o remount,bind,rw / && cat > ${IMAGE}`, readFileSync(archive));
    cluster = await TestCluster.create(hosted, 'two-tiers');
    await twoTierCycles(cluster, hosted.ingressPorts, 10);
  },
  patient(900_000),
);
