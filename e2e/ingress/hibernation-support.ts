import { expect } from '@jest/globals';
import { isLive } from '@ebbtide/sdk';
import { deployment, type pod, type TestCluster } from '../support/cluster';
import { ingress, ingressPortsOf, path, untilUrl, visit, type Visit } from '../support/ingress';
import { service } from '../support/node-pods';

/** Takes three seconds to stop. */
export const SLOW_TO_STOP = "trap 'sleep 3; exit 0' TERM";
export const BROWSER = { headers: { accept: 'text/html' } };

/** A Deployment `web` that says hello at an Ingress. */
export class Site {
  private constructor(
    private readonly cluster: TestCluster,
    readonly url: string,
  ) {}

  static async deploy(cluster: TestCluster, { script = '', ...options }: Parameters<typeof pod>[1] = {}) {
    await cluster.apply(
      deployment('web', 1, {
        ...options,
        script: `mkdir /www; echo hello >/www/index.html; httpd -p 8080 -h /www\n${script}`,
      }),
      service('web', 'web', [{ port: 80, targetPort: 8080 }]),
      ingress('web', [path('/', 'web')]),
    );
    return new Site(cluster, await untilUrl(cluster, 'web'));
  }

  visit(options?: Visit) {
    return visit(ingressPortsOf(this.cluster.stack), this.url, options);
  }

  async expectHello() {
    expect(await this.visit()).toMatchObject({ status: 200, body: 'hello\n' });
  }

  async expectUnavailable(text: string) {
    expect(await this.visit()).toMatchObject({
      status: 503,
      headers: { 'retry-after': expect.stringMatching(/^\d+$/), 'content-type': 'text/plain; charset=utf-8' },
      body: expect.stringContaining(text),
    });
  }
}

export async function untilHibernated(cluster: TestCluster) {
  await cluster.untilAsleep();
  expect((await cluster.status()).hibernation).toBeDefined();
  expect((await cluster.claims()).filter(isLive)).toEqual([]);
}

export async function hibernate(cluster: TestCluster) {
  await cluster.stack.api.sleepCluster(cluster.name);
  await untilHibernated(cluster);
}

export async function wakesOf(cluster: TestCluster) {
  return (await cluster.status()).wakes ?? [];
}
