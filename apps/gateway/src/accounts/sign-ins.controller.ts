import { AuthorizationKeys } from '@ebbtide/authorization';
import {
  EbbtideError,
  LOGIN_PORTS,
  LoginCompletion,
  LoginRequest,
  SignInRequest,
  type LoginReply,
  type SignInReply,
} from '@ebbtide/sdk';
import { validated } from '@ebbtide/service';
import { Body, Controller, Get, Post, Req, Res, UseGuards } from '@nestjs/common';
import type { FastifyReply, FastifyRequest } from 'fastify';
import { SignInRate } from '../rate-limits/rate-limiter';
import { SignIns } from './sign-ins';

/** The sign-in routes. None of them needs a token. */
@Controller()
export class SignInsController {
  constructor(
    private readonly signIns: SignIns,
    private readonly keys: AuthorizationKeys,
  ) {}

  /** Signs in with an app password. */
  @Post('v1/sessions')
  @UseGuards(SignInRate)
  withPassword(@Body(validated(SignInRequest)) request: SignInRequest): Promise<SignInReply> {
    return this.signIns.withPassword(request);
  }

  /** Starts an OAuth sign-in. */
  @Post('v1/logins')
  @UseGuards(SignInRate)
  begin(@Body(validated(LoginRequest)) request: LoginRequest): Promise<LoginReply> {
    return this.signIns.begin(request);
  }

  /** Completes an OAuth sign-in, with the query string that the browser was redirected with. */
  @Post('v1/logins/finish')
  @UseGuards(SignInRate)
  finish(@Body(validated(LoginCompletion)) request: LoginCompletion): Promise<SignInReply> {
    return this.signIns.finish(request);
  }

  /** The OAuth redirect URI. It forwards the query to the client that began the sign-in. @produces text/plain */
  @Get('v1/logins/callback')
  async callback(@Req() { url }: FastifyRequest, @Res() reply: FastifyReply): Promise<void> {
    const { searchParams } = new URL(url, 'https://gateway');
    const port = LOGIN_PORTS.find((each) => String(each) === searchParams.get('port'));
    void reply.headers({ 'cache-control': 'no-store', 'referrer-policy': 'no-referrer' });
    await (port
      ? reply.redirect(`http://127.0.0.1:${port}/callback?${searchParams.toString()}`, 303)
      : reply
          .type('text/plain')
          .send("Copy this page's address into the terminal in which you ran `ebb login`.\n"));
  }

  /** Returns this installation's OAuth client metadata. An installation that is a loopback client has none. */
  @Get('oauth-client-metadata.json')
  metadata(): object {
    const { confidential: client } = this.signIns;
    if (!client)
      throw new EbbtideError('not-found', 'This installation is a loopback client, which has no metadata.');
    return { ...client, jwks: this.keys.publicKeys };
  }
}
