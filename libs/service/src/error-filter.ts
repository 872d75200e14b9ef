import { KubeError } from '@ebbtide/controller-kit';
import { EbbtideError, HTTP_STATUS_OF, messageOf } from '@ebbtide/sdk';
import { Catch, HttpException, type ArgumentsHost, type ExceptionFilter } from '@nestjs/common';
import type { FastifyReply } from 'fastify';
import { throwError, type Observable } from 'rxjs';
import type { Log } from './log';

export const BODY_LIMIT_BYTES = 65_536;

/** Turns every error, over HTTP and over NATS, into the SDK's `ErrorBody`. */
@Catch()
export class ErrorFilter implements ExceptionFilter {
  constructor(private readonly log: Log) {}

  catch(thrown: unknown, host: ArgumentsHost): Observable<never> | undefined {
    if (host.getType() === 'rpc') return throwError(() => this.forCaller(thrown).toJSON());
    this.answer(thrown, host.switchToHttp().getResponse<FastifyReply>());
    return undefined;
  }

  answer(thrown: unknown, reply: FastifyReply): void {
    const error = this.forCaller(thrown, reply.request.routeOptions.bodyLimit).toJSON();
    if (error.code === 'too-many') void reply.header('retry-after', '1');
    void reply.status(HTTP_STATUS_OF[error.code]).send({ error });
  }

  private forCaller(thrown: unknown, bodyLimit = BODY_LIMIT_BYTES): EbbtideError {
    if (thrown instanceof EbbtideError) return thrown;
    const status =
      thrown instanceof HttpException ? thrown.getStatus() : (thrown as { statusCode?: number }).statusCode;
    if (status === 404) return new EbbtideError('not-found', 'There is no such route.');
    if (status === 413)
      return new EbbtideError('too-large', `The body must have at most ${bodyLimit} bytes.`);
    if (status !== undefined && status < 500) {
      return new EbbtideError(
        'invalid',
        `The request must have a valid URL, and a JSON body if any: ${messageOf(thrown)}`,
      );
    }
    this.log.error({ error: thrown instanceof Error ? thrown.stack : String(thrown) }, 'A request failed');
    return thrown instanceof KubeError && thrown.status >= 429
      ? new EbbtideError('unavailable', 'The hosting API server did not answer. Try again.')
      : new EbbtideError('internal', "The request failed on our side. The service's log has the cause.");
  }
}
