import { EbbtideError, type Bus } from '@ebbtide/sdk';
import type { CallHandler, ExecutionContext, NestInterceptor } from '@nestjs/common';
import type { NatsContext } from '@nestjs/microservices';
import { tap, type Observable } from 'rxjs';
import type { Leadership } from './leadership';
import { counter, histogram } from './metrics';
import { checkReplySize } from './reply-limit';
import { traced, traceInHeader } from './trace';

const commands = counter('commands_total', 'Commands that were answered', ['subject', 'code']);
const commandSeconds = histogram('command_seconds', 'How long a command took', ['subject']);

/** Records each command's metrics, and runs it in its sender's trace. With `leadership`, only the leader runs it. */
export class CommandInterceptor implements NestInterceptor {
  constructor(
    private readonly leadership: Leadership | undefined,
    private readonly bus: Pick<Bus, 'maxPayloadBytes'>,
  ) {}

  intercept(context: ExecutionContext, next: CallHandler): Observable<unknown> {
    if (context.getType() !== 'rpc') return next.handle();
    const message = context.switchToRpc().getContext<NatsContext>();
    const subject = message.getSubject();
    const headers = message.getHeaders() as { get(name: string): string } | undefined;
    const stopTimer = commandSeconds.startTimer({ subject });
    const count = (code: string): void => {
      stopTimer();
      commands.inc({ subject, code });
    };
    return traced(traceInHeader(headers?.get('traceparent')), () =>
      (this.leadership?.act(() => next.handle()) ?? next.handle()).pipe(
        tap((reply) => checkReplySize(reply, this.bus.maxPayloadBytes)),
        tap({
          next: () => count('ok'),
          error: (error: unknown) => count(error instanceof EbbtideError ? error.code : 'internal'),
        }),
      ),
    );
  }
}
