import { Controller, Get } from '@nestjs/common';

@Controller()
export class HealthController {
  /** A service listens only after its informers have synced and it has subscribed to its commands. */
  @Get('healthz')
  health(): { ok: true } {
    return { ok: true };
  }
}
