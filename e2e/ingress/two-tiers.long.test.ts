import * as fs from 'node:fs';
import { afterAll, it } from '@jest/globals';
import { TestCluster } from '../support/cluster';
import { ingressPortsOf } from '../support/ingress';
import { postgresImage } from '../support/postgres-image';
import { patient } from '../support/shell';
import { Stack } from '../support/stack';
import { twoTierCycles } from './two-tiers';

const stack = await Stack.open();
const image = stack.folder.run('guest-cache/images/postgres.tar');
let cluster: TestCluster | undefined;

afterAll(async () => {
  fs.rmSync(image, { force: true });
  await cluster?.delete();
});

it(
  'a web tier and PostgreSQL hibernate and wake ten times, with no failed request, lost commit or edited workload',
  async () => {
    fs.copyFileSync((await postgresImage()).archive, image);
    cluster = await TestCluster.create(stack, 'two-tiers');
    await twoTierCycles(cluster, ingressPortsOf(stack), 10);
  },
  patient(900_000),
);
