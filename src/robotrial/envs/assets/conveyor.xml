<!-- The pick-and-place task: a belt, let into the table, runs along y in front of the arm. The
     target lies between the two. Only contact moves the cube. -->
<mujoco model="conveyor">
  <include file="table.xml"/>
  <include file="widowx250s.xml"/>

  <option timestep="0.005" integrator="implicitfast"/>
  <statistic center="0.19 0 0.14" extent="0.62"/>
  <visual>
    <global azimuth="152" elevation="-24" fovy="36"/>
  </visual>

  <default>
    <default class="solid">
      <geom type="box" solref="0.01 1" solimp="0.95 0.99 0.001"/>
    </default>
    <default class="stripe">
      <geom type="box" size="0.06 0.002 0.0001" rgba="0.6 0.62 0.65 1" contype="0" conaffinity="0"
            mass="0"/>
    </default>
  </default>

  <worldbody>
    <!-- The belt's upper run, as a slab whose ends stay under the covers. The covers also stop a
         cube that was put down off centre from riding out of reach. -->
    <body name="belt" pos="0.3 0 0.002" childclass="solid">
      <joint name="belt" type="slide" axis="0 1 0"/>
      <geom name="belt" pos="0 0 -0.01" size="0.06 0.38 0.01" mass="5" material="steel"/>
      <geom class="stripe" pos="0 -0.3 0"/>
      <geom class="stripe" pos="0 -0.15 0"/>
      <geom class="stripe"/>
      <geom class="stripe" pos="0 0.15 0"/>
      <geom class="stripe" pos="0 0.3 0"/>
    </body>
    <geom name="left_cover" class="solid" pos="0.3 0.39 0.012" size="0.07 0.16 0.012"/>
    <geom name="right_cover" class="solid" pos="0.3 -0.39 0.012" size="0.07 0.16 0.012"/>

    <body name="cube" childclass="solid">
      <freejoint name="cube"/>
      <!-- Priority makes the cube's friction and stiffness govern whatever it touches. -->
      <geom name="cube" size="0.015 0.015 0.015" mass="0.025" friction="0.8" priority="1"
            rgba="0.85 0.25 0.18 1"/>
    </body>

    <body name="target" mocap="true">
      <geom name="target" class="trim" type="cylinder" size="0.03 0.0003" rgba="0.25 0.68 0.40 1"/>
    </body>
  </worldbody>

  <!-- The slide joint stands for the belt's rollers. -->
  <contact>
    <exclude body1="world" body2="belt"/>
  </contact>

  <actuator>
    <velocity name="belt" joint="belt" kv="500"/>
  </actuator>

  <!-- The gripper points down from (0.22, 0, 0.12), open, and closes across the belt. -->
  <keyframe>
    <key name="start" qpos="0 -0.27287 0.56421 0 1.27946 1.57080  0.037 0.037  0  0.3 0 0.017 1 0 0 0"/>
  </keyframe>
</mujoco>
