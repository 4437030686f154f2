"""Graph in, plan out. Pure: nothing here touches a device."""
