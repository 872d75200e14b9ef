import { ApplyRequest, type ApplyResult, type NarrowToken } from '@ebbtide/sdk';
import { validated } from '@ebbtide/service';
import { Body, Controller, HttpCode, Post, UseGuards } from '@nestjs/common';
import { Account, AccountGuard, Narrow, Needs } from '../accounts/account.guard';
import { ClusterApplier } from './cluster-applier';

@Controller('v1/apply')
@UseGuards(AccountGuard)
export class ApplyController {
  constructor(private readonly applier: ClusterApplier) {}

  /** Creates or changes clusters so that they match the declarations. All are checked before any is written. */
  @Post()
  @Needs('nothing')
  @HttpCode(200)
  apply(
    @Account() account: string,
    @Narrow() token: NarrowToken | undefined,
    @Body(validated(ApplyRequest)) request: ApplyRequest,
  ): Promise<ApplyResult[]> {
    return this.applier.apply(account, request, token);
  }
}
