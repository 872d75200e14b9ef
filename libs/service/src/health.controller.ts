import { Controller, Get } from '@nestjs/common';

@Controller()
export class HealthController {
  /** A service listens only once its watches have synced and its commands are subscribed. */
  @Get('healthz')
  health(): { ok: true } {
    return { ok: true };
  }
}
