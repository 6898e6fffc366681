"""How well the models diagnose. Each script reads the public recordings from KEELWATCH_DATA."""
