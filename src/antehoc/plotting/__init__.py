"""The sheet that every PNG is drawn on."""
