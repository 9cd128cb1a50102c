"""Bringing configs that earlier releases saved up to date."""

from mmengine import Config

# mmvid 0.1 used these to keep references and to fuse layers. The test loops do both now.
_RETIRED_HOOKS = ("ReferenceMemoryHook", "FreezeHook")


def migrate(cfg: Config) -> Config:
    """Change ``cfg`` in place, and return it. A config that is up to date stays as it is."""
    hooks = cfg.get("default_hooks") or {}
    for name in [name for name, hook in hooks.items() if _is_retired(hook)]:
        del hooks[name]
    if cfg.get("runner_type") == "VideoRunner":
        for key, stock in dict(val_cfg="ValLoop", test_cfg="TestLoop").items():
            if cfg.get(key) is not None and cfg[key].get("type", stock) == stock:
                cfg[key]["type"] = f"Video{stock}"
    return cfg


def _is_retired(hook: object) -> bool:
    return isinstance(hook, dict) and hook.get("type") in _RETIRED_HOOKS
