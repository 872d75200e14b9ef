import type { LoggerService } from '@nestjs/common';
import { pino, type Logger } from 'pino';
import { currentTrace } from './trace';

/** JSON lines on standard output. Text from users goes in the fields, never in the message. */
export class Log {
  private readonly logger: Logger;

  constructor(service: string, level: string) {
    // A line that a full disk refuses is dropped. With pino's own destination, it would end the process.
    const output = process.stdout.on('error', () => undefined);
    this.logger = pino(
      {
        level,
        base: { service },
        mixin: () => ({ trace: currentTrace() }),
        formatters: { level: (label) => ({ level: label }) },
      },
      output,
    );
  }

  info(fields: object, message: string): void {
    this.logger.info(fields, message);
  }

  warn(fields: object, message: string): void {
    this.logger.warn(fields, message);
  }

  error(fields: object, message: string): void {
    this.logger.error(fields, message);
  }

  /** Nest's start-up messages are logged at debug level. */
  forNest(): LoggerService {
    const at = (level: 'debug' | 'warn' | 'error') => (message: unknown) =>
      this.logger[level](String(message));
    return { log: at('debug'), warn: at('warn'), error: at('error') };
  }
}
