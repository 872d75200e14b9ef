import { Hosting } from '@ebbtide/hosting';
import { AboutCluster, DrainRequestsReply } from '@ebbtide/sdk';
import { Handles } from '@ebbtide/service';
import { Controller } from '@nestjs/common';
import { Activity } from './activity';

@Controller()
export class ActivityController {
  constructor(
    private readonly hosting: Hosting,
    private readonly activity: Activity,
  ) {}

  /** Answers once the cluster's API server can be stopped without cutting off a request. */
  @Handles('ebb.v1.gateway.drain-requests')
  async drainRequests({ cluster }: AboutCluster): Promise<DrainRequestsReply> {
    // Once the informer's cache has the latest status, the API proxy sends that API server no new request.
    const latest = await this.hosting.readCluster(cluster);
    if (latest) this.hosting.clusters.observe(latest);
    await this.activity.waitForResponses(cluster.id);
    return { unanswered: this.activity.unanswered.count(cluster.id) };
  }
}
