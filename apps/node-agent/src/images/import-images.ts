import { backoffMs, retrying } from '@ebbtide/concurrency';
import type { NodeSetup } from '@ebbtide/node-bundle';
import { runScript } from '@ebbtide/processes';
import { messageOf } from '@ebbtide/sdk';

/**
 * Imports the images of the bundle and of the provider's cache. A failure, as on a full disk, is reported and retried.
 * It must not end the agent, whose tunnel the pods that are running depend on.
 */
export function importImages(setup: NodeSetup, report: (failure: string) => unknown): Promise<unknown> {
  return retrying(
    () => runScript(setup.env.PATH, setup.importImagesScript()),
    (error, failures) => {
      report(`The node's images could not be imported: ${messageOf(error)}`);
      return backoffMs(failures, 1_000, 60_000);
    },
  );
}
