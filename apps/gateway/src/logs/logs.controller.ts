import { Hosting } from '@ebbtide/hosting';
import {
  belongsTo,
  ClusterAddress,
  EbbtideError,
  isHeld,
  keepsLogs,
  KeptLogAddress,
  KeptLogsQuery,
  parseWorkload,
  type KeptLog,
  type StoredLog,
} from '@ebbtide/sdk';
import { validated } from '@ebbtide/service';
import { Controller, Get, Param, Query, Res, UseGuards } from '@nestjs/common';
import type { FastifyReply } from 'fastify';
import { Account, AccountGuard, Needs } from '../accounts/account.guard';
import { Addressed } from '../clusters/parameters';
import { Shares } from '../clusters/shares';
import { LogStore } from './log-store';

/** Every role may read kept logs, as every role may read `pods/log`. */
@Controller('v1/clusters/:name/logs')
@UseGuards(AccountGuard)
export class LogsController {
  constructor(
    private readonly hosting: Hosting,
    private readonly shares: Shares,
    private readonly store: LogStore,
  ) {}

  /** Lists the runs of containers whose output is kept, oldest pod first. It does not wake the cluster. */
  @Get()
  @Needs('view')
  async list(
    @Account() account: string,
    @Addressed() { name }: ClusterAddress,
    @Query(validated(KeptLogsQuery)) { namespace, workload }: KeptLogsQuery,
  ): Promise<KeptLog[]> {
    const wanted = workload && parseWorkload(workload);
    return (await this.store.list(await this.idOf(account, name)))
      .filter((log) => (!namespace || log.namespace === namespace) && (!wanted || belongsTo(log, wanted)))
      .sort(inOrder)
      .map((log) => this.reportOf(log));
  }

  /** Returns the kept output of one run, as it was printed. It does not wake the cluster. @produces application/octet-stream */
  @Get(':log')
  @Needs('view')
  async read(
    @Account() account: string,
    @Param(validated(KeptLogAddress)) { name, log }: KeptLogAddress,
    @Res() reply: FastifyReply,
  ): Promise<void> {
    const output = await this.store.read(await this.idOf(account, name), log);
    await reply.type('application/octet-stream').header('x-content-type-options', 'nosniff').send(output);
  }

  private async idOf(account: string, address: string): Promise<string> {
    const cluster = await this.shares.visible(account, address);
    if (keepsLogs(cluster)) return cluster.spec.id;
    const { name } = cluster.metadata;
    throw new EbbtideError(
      'conflict',
      `Cluster ${name} keeps no logs. Its owner can switch that on with \`ebb cluster set ${name} --keep-logs true\`.`,
    );
  }

  private reportOf({ nodeUid, ...stored }: StoredLog): KeptLog {
    const log = { ...stored, cursor: undefined, written: undefined };
    const claim = this.hosting.nodeClaim(nodeUid);
    return log.state === 'Terminated' || (claim && isHeld(claim)) ? log : { ...log, state: 'Unknown' };
  }
}

function inOrder(a: KeptLog, b: KeptLog): number {
  return (
    a.podCreatedAt.localeCompare(b.podCreatedAt) ||
    a.pod.localeCompare(b.pod) ||
    a.podUid.localeCompare(b.podUid) ||
    a.position - b.position ||
    a.restart - b.restart
  );
}
