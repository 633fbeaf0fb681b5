looming: [LC4, LPLC1, LPLC2, LPLC4]  # what the eye drives
looming_size: LPLC2  # those of them that follow an object's size, not its growth
escape: [DNp01, DNp04, DNp11]  # what the takeoff is read from
giant_fiber: DNp01  # those of them that make it urgent
saccade: DNp03
walk: DNg97
sugar: shiu_group:sugar
proboscis: CB0701
