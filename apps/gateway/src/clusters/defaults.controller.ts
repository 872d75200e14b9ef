import { formatDuration, type ClusterDefaults } from '@ebbtide/sdk';
import { Controller, Get, UseGuards } from '@nestjs/common';
import { AccountGuard, Needs } from '../accounts/account.guard';
import { GatewaySettings } from '../settings';

@Controller('v1/defaults')
@UseGuards(AccountGuard)
export class DefaultsController {
  constructor(private readonly settings: GatewaySettings) {}

  /** Returns the operator's limits for a cluster that does not set its own. */
  @Get()
  @Needs('nothing')
  get(): ClusterDefaults {
    const { scaleMaxNodes, scaleHoldMs, nodeLifetimeMs, sleepAfterMs } = this.settings;
    return {
      maxNodes: scaleMaxNodes,
      hold: formatDuration(scaleHoldMs),
      nodeLifetime: formatDuration(nodeLifetimeMs),
      sleepAfter: formatDuration(sleepAfterMs),
    };
  }
}
