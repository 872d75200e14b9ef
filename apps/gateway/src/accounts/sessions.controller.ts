import { SignInRequest, type SignInReply } from '@ebbtide/sdk';
import { validated } from '@ebbtide/service';
import { Body, Controller, Post } from '@nestjs/common';
import { Accounts } from './accounts';

@Controller('v1/sessions')
export class SessionsController {
  constructor(private readonly accounts: Accounts) {}

  @Post()
  signIn(@Body(validated(SignInRequest)) request: SignInRequest): Promise<SignInReply> {
    return this.accounts.signIn(request);
  }
}
