"""From users' files, folders and manifests to templates."""
