import { once } from 'node:events';
import { join } from 'node:path';
import { Worker } from 'node:worker_threads';
import { KeyedMutex } from '@ebbtide/concurrency';
import { EbbtideError, type Estimate } from '@ebbtide/sdk';
import { rentableShapes } from '@ebbtide/settings';
import { Injectable } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import type { FastifyInstance } from 'fastify';
import { GatewaySettings } from '../settings';
import type { PlanInput, PlanResult } from './plan-worker';

const LIMIT_MS = 10_000;
const HEAP_MIB = 128;
const MAX_WAITING = 4;
/** Fits the longest manifests even if JSON escapes every character, which takes six bytes. */
const BODY_BYTES = 2 ** 19;

/**
 * Plans untrusted manifests one at a time in a worker thread, so that they can't block the API proxy or use up its
 * heap.
 */
@Injectable()
export class Plans {
  private readonly mutex = new KeyedMutex();
  private readonly waiting = new Set<string>();

  constructor(
    private readonly settings: GatewaySettings,
    { httpAdapter }: HttpAdapterHost,
  ) {
    httpAdapter.getInstance<FastifyInstance>().addHook('onRoute', (route) => {
      if (route.url === '/v1/plans') route.bodyLimit = BODY_BYTES;
    });
  }

  async make(account: string, manifests: string): Promise<Estimate> {
    if (this.waiting.has(account) || this.waiting.size >= MAX_WAITING)
      throw new EbbtideError('too-many', 'Other plans are being made. Try again in a moment.');
    this.waiting.add(account);
    const order = { manifests, shapes: rentableShapes(this.settings) };
    const result = await this.mutex
      .run('', () => inThread(order))
      .finally(() => this.waiting.delete(account));
    if ('error' in result) throw new EbbtideError('invalid', result.error);
    return result;
  }
}

async function inThread(workerData: PlanInput): Promise<PlanResult> {
  const worker = new Worker(join(import.meta.dirname, 'plan-worker.js'), {
    workerData,
    resourceLimits: { maxOldGenerationSizeMb: HEAP_MIB },
  });
  try {
    return (await once(worker, 'message', { signal: AbortSignal.timeout(LIMIT_MS) }))[0] as PlanResult;
  } catch (error) {
    if (!['ABORT_ERR', 'ERR_WORKER_OUT_OF_MEMORY'].includes((error as { code?: string }).code ?? ''))
      throw error;
    throw new EbbtideError(
      'too-large',
      `A plan may take ${LIMIT_MS / 1_000} seconds and ${HEAP_MIB} MiB here. \`ebb plan\` makes larger ones.`,
    );
  } finally {
    await worker.terminate();
  }
}
