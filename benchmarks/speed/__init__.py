"""From file to answer: vtg through each of its interfaces, beside two other recipes. See docs/performance.md."""
