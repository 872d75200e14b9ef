import { StrictMode } from 'react';
import { createRoot } from 'react-dom/client';
import { App } from './app';
import { signInFromUrl } from './session/arrival';
import './styles/base.css';
import './styles/parts.css';
import './styles/tide.css';

const root = document.getElementById('root');
await signInFromUrl();
addEventListener('hashchange', () => void signInFromUrl());
if (root)
  createRoot(root).render(
    <StrictMode>
      <App />
    </StrictMode>,
  );
