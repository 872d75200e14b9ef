import { nameTaken, OwnedClusters } from '@ebbtide/clusters';
import { AccountCache } from '@ebbtide/hosting';
import {
  EbbtideError,
  overQuota,
  type ApplyRequest,
  type ApplyResult,
  type Cluster,
  type ClusterDeclaration,
  type FieldChange,
  type NarrowToken,
} from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import { reaches, seenByToken } from '../accounts/token-scope';
import { ClusterCreation } from './cluster-creation';
import { patchOf, requireNotDeleting } from './cluster-patch';
import { ClusterUpdates } from './cluster-updates';
import { differenceOf, withExpiry } from './declarations';

type Token = NarrowToken | undefined;

/** Creates or changes clusters so that they match declarations. */
@Injectable()
export class ClusterApplier {
  constructor(
    private readonly clusters: OwnedClusters,
    private readonly creation: ClusterCreation,
    private readonly updates: ClusterUpdates,
    private readonly accounts: AccountCache,
  ) {}

  /** Checks every declaration before it writes the first. */
  async apply(account: string, { clusters, dryRun }: ApplyRequest, token: Token): Promise<ApplyResult[]> {
    const repeated = clusters.find(({ name }, at) => clusters.findIndex((each) => each.name === name) < at);
    if (repeated) throw new EbbtideError('invalid', `Cluster ${repeated.name} is declared more than once.`);
    const existing = new Map((await this.clusters.list(account)).map((each) => [each.metadata.name, each]));
    const planned = clusters.map((each) => this.plan(existing.get(each.name), each, token));
    this.requireRoom(account, existing.size, planned.filter(({ action }) => action === 'created').length);
    if (dryRun) return planned;

    const results: ApplyResult[] = [];
    for (const declaration of clusters) {
      const written = existing.has(declaration.name)
        ? this.update(account, declaration, token)
        : this.create(account, declaration, token);
      results.push(await written.catch((error: unknown) => Promise.reject(withProgress(error, results))));
    }
    return results;
  }

  private plan(present: Cluster | undefined, declaration: ClusterDeclaration, token: Token): ApplyResult {
    const { name } = declaration;
    if (!present || !reaches(token, present)) {
      const { expiresAt } = this.creation.admit(declaration, token);
      if (present) throw nameTaken(name);
      const { changes } = differenceOf(undefined, declaration);
      return { name, action: 'created', changes: withExpiry(changes, undefined, expiresAt) };
    }
    requireNotDeleting(present);
    const { changes, update } = differenceOf(present, declaration);
    if (changes.length === 0) return { name, action: 'unchanged', changes };
    const { expiresAt } = patchOf(present, update, this.updates.termsFor(token)).spec;
    return {
      name,
      action: 'configured',
      changes: withExpiry(changes, present.spec.expiresAt, expiresAt ?? undefined),
    };
  }

  private requireRoom(account: string, present: number, added: number): void {
    const limit = this.accounts.quotasOf(account).clusters;
    if (added === 0 || limit === undefined || present + added <= limit) return;
    throw new EbbtideError(
      'forbidden',
      `${overQuota('clusters', limit)}, which leaves no room for ${added} more. Delete a cluster, or ask the operator for more.`,
    );
  }

  private async create(account: string, declaration: ClusterDeclaration, token: Token): Promise<ApplyResult> {
    try {
      const cluster = await this.creation.create(account, declaration, token);
      const changes = withExpiry(
        differenceOf(undefined, declaration).changes,
        undefined,
        cluster.spec.expiresAt,
      );
      return { name: declaration.name, action: 'created', changes, cluster: seenByToken(token, cluster) };
    } catch (error) {
      // Another request has created the cluster since it was planned.
      if (error instanceof EbbtideError && error.code === 'conflict')
        return this.update(account, declaration, token);
      throw error;
    }
  }

  private async update(account: string, declaration: ClusterDeclaration, token: Token): Promise<ApplyResult> {
    const { name } = declaration;
    let changes: FieldChange[] = [];
    let expiredAt: string | undefined;
    const cluster = await this.updates.updateWith(account, name, token, (present) => {
      if (!reaches(token, present)) throw nameTaken(name);
      const difference = differenceOf(present, declaration);
      [changes, expiredAt] = [difference.changes, present.spec.expiresAt];
      return changes.length > 0 ? difference.update : undefined;
    });
    return {
      name,
      action: changes.length > 0 ? 'configured' : 'unchanged',
      changes: withExpiry(changes, expiredAt, cluster.spec.expiresAt),
      cluster: seenByToken(token, cluster),
    };
  }
}

function withProgress(error: unknown, results: ApplyResult[]): Error {
  const done = results.filter(({ action }) => action !== 'unchanged').map(({ name }) => name);
  if (done.length === 0 || !(error instanceof EbbtideError)) return error as Error;
  return new EbbtideError(error.code, `${error.message} These were already applied: ${done.join(', ')}.`);
}
