import { StrictMode } from 'react';
import { createRoot } from 'react-dom/client';
import { App } from './app';
import { arrive } from './session/arrival';
import './styles/base.css';
import './styles/parts.css';
import './styles/tide.css';

const root = document.getElementById('root');
await arrive();
addEventListener('hashchange', () => void arrive());
if (root)
  createRoot(root).render(
    <StrictMode>
      <App />
    </StrictMode>,
  );
